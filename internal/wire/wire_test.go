package wire_test

import (
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/wire"
)

func TestText(t *testing.T) {
	for raw, want := range map[string]string{
		`null`: "", `{ }`: "", ``: "", `"a\/b"`: "a/b",
		`{"k": "a\/b\u002bc"}`:                      `{"k":"a/b+c"}`,
		`["\\u002b\\\/\n\u0022\u005c\u000a\u00e9"]`: `["\\u002b\\/\n\"\\\u000a\u00e9"]`,
	} {
		if got := wire.Text([]byte(raw)); got != want {
			t.Errorf("%s gave %s, want %s", raw, got, want)
		}
	}
}
