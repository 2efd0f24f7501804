package wire_test

import (
	"encoding/json"
	"reflect"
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

func FuzzUnescapeKeepsTheValue(f *testing.F) {
	f.Add([]byte(`{"a\/b": "\u002b\u0022\\u0041\n\u00e9"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after any
		if json.Unmarshal(data, &before) == nil && (json.Unmarshal(wire.Unescape(data), &after) != nil || !reflect.DeepEqual(before, after)) {
			t.Errorf("it became %s", wire.Unescape(data))
		}
	})
}
