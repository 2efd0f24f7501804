package redact_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestStreamMasksASecretHoweverItIsSplit(t *testing.T) {
	redactor := holding(map[string]string{"A": "Zq7held9secret", "B": "correct horse battery"})
	run := strings.Repeat("Xy4", 12)
	text := "Saw Zq7held9secret and 鍵correct horse battery; Bearer " + run + ` {"password": "hunter22"} ghp_` + run +
		" redis://:pa55word@cache\n-----BEGIN PRIVATE" + " KEY-----\nMIIE\nABCD\n-----END PRIVATE KEY-----\nDone. "
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		stream, shown := redact.Stream{Secrets: redactor.Held}, ""
		for rest := []rune(text); len(rest) > 0; {
			n := min(1+random.IntN(9), len(rest))
			shown, rest = shown+stream.Write(string(rest[:n])), rest[n:]
		}
		testkit.Lacks(t, shown, "Zq7", "secret", "cor", "battery", "Xy4", "hunter", "pa55", "MIIE", "ABCD")
		testkit.Contains(t, shown, "Saw ", "鍵", "@cache", "Done. ")
		if t.Failed() {
			return
		}
	}
}

func TestStreamHoldsBackNoOrdinaryText(t *testing.T) {
	stream := redact.Stream{Secrets: holding(map[string]string{"A": "Zq7held9secret"}).Held}
	for _, piece := range []string{"The", " cause", " is high lat", "ency", ".", "原因"} {
		if got := stream.Write(piece); got != piece {
			t.Errorf("%q became %q", piece, got)
		}
	}
}
