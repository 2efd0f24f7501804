//go:build e2e

package e2e_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

const verdict = "**The nightly backup holds a lock on `orders`**, and checkout's pool is full behind it.\n\n" +
	"- `pg_locks`: backup (pid 4121) has held it for 14 minutes\n- Alert: pool at 50/50 in eu-1\n\nNot checked: the replicas. Next step: stop the backup."

// consoleMesh has an agent that looks, asks to stop a backup, and in a chat writes until it is stopped.
func consoleMesh(t *testing.T, setup harness.Setup) *harness.Mesh {
	setup.Agent = "worker: {}\nchannels: {pagerduty: {deliver_replies: true}}\nnotify: [{worker: {queue: audit}}]\napprovals: {high_impact: [db__terminate]}"
	setup.Sandbox = sandbox.Options{AnyIncident: true}
	m := harness.Prepare(t, setup)
	m.Options.Config.PublicUrl = m.URL
	m.Run()
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		switch title := turn.GetSession().GetIncident().GetTitle(); {
		case turn.GetDecided() != nil:
			calls, err := turn.Approved(ctx)
			return cmp.Or(err, turn.Reply(fmt.Sprintf("Calls run: %d.", len(calls))))
		case turn.GetEvents()[0].GetMessage().GetCaller() != "":
			err := turn.Stream(ctx, "Let me think about ")
			<-ctx.Done()
			return err
		case !strings.HasPrefix(title, "Checkout"):
			return turn.Reply(title)
		}
		return cmp.Or(
			turn.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: &sessionv1.ToolCall{Id: "1", Name: "db__pg_locks", Arguments: `{"host": "db-7"}`}}},
				&sessionv1.Event{Kind: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{CallId: "1", Content: "pid 4121 holds orders"}}}),
			turn.Ask(verdict, &sessionv1.ToolCall{Id: "2", Name: "db__terminate", Arguments: `{"host": "db-7", "pid": 4121}`}))
	})
	return m
}

// linkInNote triggers an incident, and returns the link that its note ends with.
func linkInNote(m *harness.Mesh, id string) string {
	m.Await(m.Send("triggered", m.Pager.Open(id), ""), "delivered")
	// That delivery may have been the audit sink's.
	testkit.Eventually(m.T, "the note is posted", func() bool { return len(m.Pager.Notes(id)) > 0 })
	words := strings.Fields(m.Pager.Notes(id)[0])
	return words[len(words)-1]
}

func TestFromANotesLinkToAnApprovedActionOnAPhone(t *testing.T) {
	t.Parallel()
	m, b := consoleMesh(t, harness.Setup{}), openBrowser(t)
	b.screen(375, 740, "dark")
	b.do(chromedp.Navigate(linkInNote(m, "Q1")), chromedp.SendKeys(chromedp.CSS("input"), "wrong"+kb.Enter))
	b.sees("no caller has this token")
	b.picture("phone-sign-in")
	b.holds(`!document.querySelector("form").reset()`)
	b.do(chromedp.SendKeys(chromedp.CSS("input"), harness.AdminToken+kb.Enter))
	b.sees("Checkout API p99", `{"host": "db-7", "pid": 4121}`, "high impact", "by default a trigger")
	b.holds(`document.cookie === "" && document.querySelector(".choices .primary").getBoundingClientRect().bottom < innerHeight - 80`)
	b.picture("phone-session")
	b.screen(1000, 980, "light")
	b.holds(`!!document.querySelector(".markdown li code")`)
	b.holds(`!!document.querySelector(".choices:enabled")`)
	b.picture("console")
	b.screen(375, 740, "dark")

	b.press("Decide")
	b.press("Allow once")
	b.sees("approved by admin", "Calls run: 1.", "Delivered to pagerduty")
	b.press("db__pg_locks")
	b.sees("pid 4121 holds orders")
	b.do(chromedp.SendKeys(chromedp.CSS("textarea"), "Why?"+kb.Enter))
	b.sees("Let me think about")
	b.picture("phone-streaming")
	b.press("Stop")
	b.sees("stopped by admin")
	b.press("Sign out")
	b.sees("Sign in")
}

func TestConsolePages(t *testing.T) {
	t.Parallel()
	const hostile = `<img src=x onerror=alert(1)> ![pixel](https://tracker.example/p.png) [link](javascript:alert(1))`
	m, b := consoleMesh(t, harness.Setup{Dev: true}), openBrowser(t)
	var mended atomic.Bool
	m.Work("audit", func(_ context.Context, delivery *worker.Work) error {
		if delivery.GetSession().GetKey() == "pagerduty:Q0" && !mended.Load() {
			return worker.Permanent(errors.New("the archive is read-only"))
		}
		return nil
	})
	for i := range 52 {
		incident := sandbox.NewIncident(fmt.Sprint("Q", i))
		if incident.Title = fmt.Sprint("Disk is full on db-", i); i == 0 {
			incident.Title = hostile
		}
		if m.Await(m.Send("triggered", incident, ""), "turn_ended"); i%3 > 0 {
			m.Send("resolved", incident, "")
		}
	}
	linkInNote(m, "QASKS")
	b.screen(1000, 700, "light")
	b.do(chromedp.Navigate(m.URL))
	b.sees("db-50", "needs approval")
	b.picture("incidents")
	b.press("Older")
	b.press("<img src=x")
	b.sees("Image: pixel", "the archive is read-only")
	b.holds(`!document.querySelector("main img, a[href^=javascript]")`)

	b.screen(375, 740, "dark")
	b.press("Incidents")
	b.do(chromedp.SendKeys(chromedp.CSS("select"), "O"))
	b.holds(`document.body.innerText.includes("db-48") && !document.body.innerText.includes("db-50")`)
	b.picture("phone-incidents")
	b.press("Overview")
	b.sees("The last 53 turns", "52 completed", "pagerduty\t0\t0\t0", "the archive is read-only")
	b.picture("phone-overview")
	mended.Store(true)
	b.press("Redrive")
	b.sees("There are none.")
	b.press("Approvals")
	b.press("Reject")
	b.sees("Nothing is waiting")
	testkit.Eventually(t, "the agent is told", func() bool { return m.Session("pagerduty:QASKS").GetLastTurn().GetReply() == "Calls run: 0." })
}

func TestSingleSignOnPutsANameOnTheDecision(t *testing.T) {
	t.Parallel()
	issuer := harness.StartIssuer(t)
	m, b := consoleMesh(t, harness.Setup{Secrets: map[string]string{"SIGN_IN": harness.ClientSecret}, Extra: `
sign_in: {issuer: ` + issuer.URL + `, client_id: mesh, client_secret: {secret: SIGN_IN}}
callers:
  everyone: {groups: [staff], scopes: [read]}
  oncall: {users: [Lead@example.com], scopes: [read, approve]}`}), openBrowser(t)
	link := linkInNote(m, "Q1")
	// An open console reloads itself once its cookie stops working, which would abort a navigation of ours.
	leave := func() { b.do(chromedp.Navigate(m.URL + "/healthz")) }
	signIn := func(claims string) {
		leave()
		issuer.SignsIn(claims)
		_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, cdp.Empty{})
		testkit.Must(t, err)
		b.do(chromedp.Navigate(link))
		b.press("Use single sign-on")
	}
	signIn(`"email": "lead@example.com", "groups": ["guests"]`)
	b.sees("no caller with the scope read lists you")
	signIn(`"groups": ["staff"]`)
	b.sees("Deciding needs the scope approve")
	signIn(`"name": "Team Lead", "email": "lead@example.com", "email_verified": true, "groups": ["staff"]`)
	b.press("Allow this tool")
	b.sees("approved by Team Lead via oncall")

	leave()
	m.SetSecret("SIGN_IN", "another-client-secret")
	b.do(chromedp.Navigate(link))
	b.sees("Use single sign-on")
}
