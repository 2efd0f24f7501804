//go:build e2e

package e2e_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the console")

// A browser is a tab in Chromium. An error in the page, or a request that leaves the machine, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.Require(t, "chromium")), chromedp.StartTimeout(testkit.Patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *cdpruntime.EventExceptionThrown:
			t.Errorf("the page threw %v", e.ExceptionDetails)
		case *cdplog.EventEntryAdded:
			if e.Entry.Source == cdplog.EntrySourceSecurity {
				t.Errorf("the browser refused something: %s", e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, "http://127.0.0.1:") {
				t.Errorf("the page asked for %s", e.Request.URL)
			}
		}
	}))
	t.Cleanup(closeTab)
	testkit.Must(t, chromedp.Do(ctx))
	return &browser{t, ctx}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
	defer cancel()
	testkit.Must(b.t, chromedp.Do(ctx, actions...))
}

func (b *browser) screen(width, height int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	testkit.Must(b.t, err)
}

// holds waits until a script is true, through any navigation.
func (b *browser) holds(script string) {
	b.t.Helper()
	testkit.Eventually(b.t, script, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		return holds
	})
}

// sees waits until the page shows each text, and nothing sticks out at the side.
func (b *browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.holds(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
	b.holds("document.documentElement.scrollWidth <= innerWidth")
}

// press works a link or a button from the keyboard.
func (b *browser) press(label string) {
	b.t.Helper()
	b.holds(fmt.Sprintf(`(() => {
		const control = [...document.querySelectorAll("a, button:enabled, summary")].find((c) => c.checkVisibility() && c.innerText.includes(%q));
		control?.focus();
		return control === document.activeElement;
	})()`, label))
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) picture(name string) {
	if *screenshots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		testkit.Must(b.t, errors.Join(err, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600)))
	}
}
