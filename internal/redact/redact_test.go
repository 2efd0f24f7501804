package redact_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func holding(values map[string]string) *redact.Redactor {
	return redact.New(secrets.Store{Getenv: func(name string) string { return values[name] }}, []string{"A", "B", "C"})
}

func TestShapes(t *testing.T) {
	// Built from pieces, so that scanners do not take this file for a leak.
	run := func(n int) string { return strings.Repeat("Ab3", n)[:n] }
	for text, want := range map[string]string{
		"key AKIA" + strings.Repeat("Q7", 8) + " used": "key [redacted] used",
		"ghp_" + run(36):           "[redacted]",
		"xoxb-" + run(24):          "[redacted]",
		"line\nsk-proj-" + run(40): "line\n[redacted]",
		"eyJ" + run(12) + ".eyJ" + run(12) + "." + run(12):  "[redacted]",
		"Authorization: Bearer " + run(30):                  "Authorization: Bearer [redacted]",
		"Authorization: Basic " + run(20):                   "Authorization: Basic [redacted]",
		"Token token=" + run(20):                            "Token token=[redacted]",
		"redis://:pa55word@cache:6379":                      "redis://:[redacted]@cache:6379",
		"GET /x?api_key=abcd1234&page=2":                    "GET /x?api_key=[redacted]&page=2",
		`{"db_password": "hunter22", "token": 12345678}`:    `{"db_password": "[redacted]", "token": 12345678}`,
		"https://hooks.slack.com/services/T0/B0/" + run(24): "https://hooks.slack.com/services/[redacted]",
		"-----BEGIN RSA PRIVATE" + " KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\nMIIE+/=\n-----END RSA PRIVATE KEY-----\nafter": "[redacted]\nafter",

		"disk-usage-high-on-the-primary-database-node":    "",
		"Basic authentication/authorization is down":      "",
		"token: expired, see https://a.example:8443/@b":   "",
		"commit 4b825dc642cb6eb9a060e54bf8d69288fbee4904": "",
	} {
		if want == "" {
			want = text
		}
		if got := holding(nil).String(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
		// The same inside JSON, which must stay JSON.
		encoded, _ := json.Marshal(text)
		var decoded string
		if err := json.Unmarshal([]byte(holding(nil).String(strings.ReplaceAll(string(encoded), `\u0026`, "&"))), &decoded); err != nil || decoded != want {
			t.Errorf("in JSON %q became %q: %v", text, decoded, err)
		}
	}
}

func TestHeldValues(t *testing.T) {
	const odd = `p&ss"word/1`
	r := holding(map[string]string{"A": "first-line\r\nfirst-line-and-more", "B": "Bearer " + odd, "C": "short"})
	encoded, _ := json.Marshal(odd)
	got := r.String(fmt.Sprint("first-line-and-more first-line short ", odd, " ", string(encoded), " ", url.QueryEscape(odd)))
	if want := `[redacted] [redacted] short [redacted] "[redacted]" [redacted]`; got != want {
		t.Errorf("got %s", got)
	}

	r.Hold("just-rotated")
	message := &sessionv1.Admission{Message: &sessionv1.Message{Context: []string{"a just-rotated b"}}, Update: &sessionv1.IncidentUpdate{
		Alerts: []*sessionv1.Alert{{Details: "first-line"}},
	}}
	r.Message(message)
	testkit.Lacks(t, message.String(), "just-rotated", "first-line")

	err := r.Error(fmt.Errorf("sent first-line: %w", io.EOF))
	if err.Error() != "sent [redacted]: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
