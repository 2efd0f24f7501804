package worker

import (
	"context"
	"strings"
	"sync"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/redact"
)

// stream is the reply that a turn is writing. Pieces that come while a write is
// under way share the next one, so a fast agent never waits for Redis.
type stream struct {
	writer sync.WaitGroup

	mu            sync.Mutex
	masker        redact.Stream
	whole, unsent strings.Builder
	// Where in whole the text since the last tool call begins.
	messageStart int
	writing      bool
}

// Stream shows watchers a piece of the reply, and does not wait for them. What
// may be the start of a secret is held back until more has come. A turn that is
// stopped or runs out of time keeps the pieces as its reply.
func (w *Work) Stream(ctx context.Context, piece string) error {
	s := &w.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	piece = strings.ToValidUTF8(piece, "\uFFFD")
	if s.messageStart > 0 && s.messageStart == s.whole.Len() && piece != "" {
		s.whole.WriteString("\n\n")
	}
	s.whole.WriteString(piece)
	s.unsent.WriteString(s.masker.Write(piece))
	if s.unsent.Len() > 0 && !s.writing {
		s.writing = true
		s.writer.Go(w.writeDeltas)
	}
	return context.Cause(ctx)
}

// Streamed returns all that [Work.Stream] was given, with a blank line at each tool call.
func (w *Work) Streamed() string {
	w.stream.mu.Lock()
	defer w.stream.mu.Unlock()
	return w.stream.whole.String()
}

func (w *Work) writeDeltas() {
	for more := true; more; more = w.stream.keepWriting() {
		w.mu.Lock()
		if delta := w.stream.take(); delta != nil && !w.finished {
			// The reply has the text too, and a lost lease ends the handler's context.
			_ = w.reportLocked(w.attempting, &sessionv1.Progress{Events: delta})
		}
		w.mu.Unlock()
	}
}

// take returns the unsent text as an event, or nil if there is none.
func (s *stream) take() []*sessionv1.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsent.Len() == 0 {
		return nil
	}
	defer s.unsent.Reset()
	return []*sessionv1.Event{{Kind: &sessionv1.Event_TextDelta{TextDelta: &sessionv1.TextDelta{Text: s.unsent.String()}}}}
}

// endMessage returns the text since the last tool call as an event, or nil if there is none.
func (s *stream) endMessage() []*sessionv1.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	said := strings.TrimSpace(s.masker.Restart(s.whole.String()[s.messageStart:]))
	s.messageStart = s.whole.Len()
	if s.unsent.Reset(); said == "" {
		return nil
	}
	return []*sessionv1.Event{{Kind: &sessionv1.Event_AgentMessage{AgentMessage: &sessionv1.AgentMessage{Text: said, Streamed: true}}}}
}

func (s *stream) keepWriting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing = s.unsent.Len() > 0
	return s.writing
}
