package a2a

import (
	"strings"
	"testing"
)

func FuzzSendRequest(f *testing.F) {
	f.Add(`{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": {"message_id": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}, {"data": {"incidentUid": "i"}}]}}}`)
	f.Add(`{"jsonrpc": "2.0", "method": "message/send", "params": {"message": {"messageId": "m", "role": "user", "parts": [{"kind": "file", "file": {"bytes": "AA=="}}]}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		c := &call{}
		err := c.request.parse([]byte(body))
		if c.legacy = strings.Contains(c.request.Method, "/"); err == nil {
			_, err = c.sendRequest()
		}
		if err != nil && codeOf(err) == internalError {
			t.Errorf("bad input is taken for our own fault: %v", err)
		}
	})
}
