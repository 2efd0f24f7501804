// Package wire reads other systems' JSON leniently: one odd field must not cost
// a whole incident.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Unmarshal is [json.Unmarshal], except that a value of the wrong type is left out.
func Unmarshal(data []byte, target any) error {
	err := json.Unmarshal(data, target)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return nil
	}
	return err
}

// Time reads an RFC 3339 time. Anything else, and the zero time, gives nil.
func Time(text string) *timestamppb.Timestamp {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil || parsed.Unix() <= 0 || !timestamppb.New(parsed).IsValid() {
		return nil
	}
	return timestamppb.New(parsed)
}

// Text returns a JSON string's content, any other value as compact JSON, and ""
// for one that is missing, null or empty.
func Text(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil || compact.String() == "{}" {
		return ""
	}
	return string(bytes.ToValidUTF8(Unescape(compact.Bytes()), []byte("\uFFFD")))
}

// Unescape returns the same JSON without the escapes of ASCII that it does not
// need, such as \/ and \u002b, behind which a secret would not be recognised.
func Unescape(data []byte) []byte {
	var out bytes.Buffer
	for {
		before, escape, found := bytes.Cut(data, []byte(`\`))
		if out.Write(before); !found || len(escape) == 0 {
			return out.Bytes()
		}
		plain, length := escape[0], 1
		if plain == 'u' && len(escape) >= 5 {
			if code, err := strconv.ParseUint(string(escape[1:5]), 16, 7); err == nil && code >= ' ' {
				plain, length = byte(code), 5
			}
		}
		if plain == '"' || plain == '\\' || (length == 1 && plain != '/') {
			out.WriteByte('\\')
		}
		out.WriteByte(plain)
		data = escape[length:]
	}
}
