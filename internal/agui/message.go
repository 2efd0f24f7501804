package agui

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Message is an entry of a conversation.
type Message struct {
	ID         string     `json:"id"`
	Role       string     `json:"role"`
	Content    Content    `json:"content"`
	ToolCalls  []ToolCall `json:"toolCalls,omitempty"`
	ToolCallID string     `json:"toolCallId,omitempty"`
	Error      string     `json:"error,omitempty"`
	// Cutover's spelling of ToolCalls, and Python's of ToolCallID.
	SnakeCalls  []ToolCall `json:"tool_calls,omitempty"`
	SnakeCallID string     `json:"tool_call_id,omitempty"`
}

// ToolCall is a call in an assistant's message.
type ToolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// Function is what a call calls.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Content is a string or a list of parts, as JSON.
type Content = json.RawMessage

type part struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitempty"`
	Source source `json:"source,omitzero"`
}

type source struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MimeType string `json:"mimeType,omitempty"`
}

// ReadContent skips a part that it cannot use, and takes any other JSON for text.
func ReadContent(content Content) (text string, attachments []*sessionv1.Attachment) {
	var parts []part
	if json.Unmarshal(content, &parts) != nil || slices.ContainsFunc(parts, func(p part) bool { return p.Type == "" }) {
		return wire.Text(content), nil
	}
	var texts []string
	for _, p := range parts {
		data, err := base64.StdEncoding.DecodeString(p.Source.Value)
		switch {
		case p.Text != "":
			texts = append(texts, p.Text)
		case p.Source.Type == "url":
			attachments = append(attachments, &sessionv1.Attachment{MediaType: p.Source.MimeType, Content: &sessionv1.Attachment_Url{Url: p.Source.Value}})
		case p.Source.Type != "data" || err != nil:
		case strings.HasPrefix(p.Source.MimeType, "text/") && utf8.Valid(data):
			attachments = append(attachments, &sessionv1.Attachment{MediaType: p.Source.MimeType, Content: &sessionv1.Attachment_Text{Text: string(data)}})
		default:
			attachments = append(attachments, &sessionv1.Attachment{MediaType: p.Source.MimeType, Content: &sessionv1.Attachment_Binary{Binary: data}})
		}
	}
	return strings.Join(texts, "\n\n"), attachments
}

// IsMedia reports whether an attachment needs a part of its own.
func IsMedia(attachment *sessionv1.Attachment) bool {
	return attachment.GetUrl() != "" || len(attachment.GetBinary()) > 0
}

// NewContent returns a string, or parts if there are media.
func NewContent(text string, media ...*sessionv1.Attachment) Content {
	if len(media) == 0 {
		return JSON(text)
	}
	var parts []part
	if text != "" {
		parts = append(parts, part{Type: "text", Text: text})
	}
	for _, m := range media {
		p := part{Type: "document", Source: source{"url", m.GetUrl(), m.GetMediaType()}}
		if m.GetUrl() == "" {
			p.Source = source{"data", base64.StdEncoding.EncodeToString(m.GetBinary()), cmp.Or(m.GetMediaType(), "application/octet-stream")}
		}
		if family, _, _ := strings.Cut(m.GetMediaType(), "/"); family == "image" || family == "audio" || family == "video" {
			p.Type = family
		}
		parts = append(parts, p)
	}
	return JSON(parts)
}
