// Package a2aparts translates between A2A's parts and a session's text and attachments.
package a2aparts

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// MaxAttachments is the most that a message or a reply may have.
const MaxAttachments = 64

// Text joins the text parts.
func Text(parts a2a.ContentParts, separator string) string {
	var texts []string
	for _, part := range parts {
		if part != nil && part.Text() != "" {
			texts = append(texts, part.Text())
		}
	}
	return strings.Join(texts, separator)
}

// Attachments returns the parts that are not text.
func Attachments(parts a2a.ContentParts) []*sessionv1.Attachment {
	var attachments []*sessionv1.Attachment
	for _, part := range parts {
		if part == nil {
			continue
		}
		attachment := &sessionv1.Attachment{Name: part.Filename, MediaType: part.MediaType}
		switch content := part.Content.(type) {
		case a2a.Data:
			encoded, _ := json.Marshal(content.Value) // It came from JSON.
			attachment.Content = &sessionv1.Attachment_Json{Json: string(wire.Unescape(encoded))}
		case a2a.URL:
			attachment.Content = &sessionv1.Attachment_Url{Url: string(content)}
		case a2a.Raw:
			attachment.Content = &sessionv1.Attachment_Binary{Binary: content}
			if utf8.Valid(content) {
				attachment.Content = &sessionv1.Attachment_Text{Text: string(content)}
			}
		default:
			continue
		}
		attachments = append(attachments, attachment)
	}
	return attachments
}

// Part returns an attachment as a part.
func Part(attachment *sessionv1.Attachment) *a2a.Part {
	part := &a2a.Part{Filename: attachment.GetName(), MediaType: attachment.GetMediaType()}
	switch content := attachment.GetContent().(type) {
	case *sessionv1.Attachment_Json:
		var value any
		if json.Unmarshal([]byte(content.Json), &value) != nil {
			value = content.Json
		}
		part.Content = a2a.Data{Value: value}
	case *sessionv1.Attachment_Url:
		part.Content = a2a.URL(content.Url)
	case *sessionv1.Attachment_Text:
		part.Content = a2a.Raw(content.Text)
	default:
		part.Content = append(a2a.Raw{}, attachment.GetBinary()...)
	}
	return part
}

// Parts returns the text, if there is any, and then the attachments.
func Parts(text string, attachments []*sessionv1.Attachment) a2a.ContentParts {
	var parts a2a.ContentParts
	if text != "" || len(attachments) == 0 {
		parts = append(parts, a2a.NewTextPart(text))
	}
	for _, attachment := range attachments {
		parts = append(parts, Part(attachment))
	}
	return parts
}
