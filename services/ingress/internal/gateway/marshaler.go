package gateway

import (
	"bytes"
	"io"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/httpbody"
)

// marshaler passes an HttpBody's exact bytes in and out, as a signature and an event
// stream need. Every other message is one line of JSON.
type marshaler struct{ runtime.JSONPb }

func (m *marshaler) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(target any) error {
		raw, ok := target.(**httpbody.HttpBody)
		if !ok {
			return m.JSONPb.NewDecoder(r).Decode(target)
		}
		var data bytes.Buffer
		_, err := io.Copy(&data, r)
		*raw = &httpbody.HttpBody{Data: data.Bytes()}
		return err
	})
}

func (m *marshaler) Marshal(value any) ([]byte, error) {
	if raw, ok := value.(*httpbody.HttpBody); ok {
		return raw.GetData(), nil
	}
	data, err := m.JSONPb.Marshal(value)
	return append(data, '\n'), err
}

func (m *marshaler) ContentType(value any) string {
	if raw, ok := value.(*httpbody.HttpBody); ok {
		return raw.GetContentType()
	}
	return m.JSONPb.ContentType(value)
}

func (*marshaler) Delimiter() []byte { return nil }
