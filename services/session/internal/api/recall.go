package api

import (
	"cmp"
	"context"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

const (
	defaultOccurrences = 3
	maxFindingBytes    = 4 << 10
	maxRemarks         = 3
	maxRemarkBytes     = 1 << 10
	// Of a long log only the first page and this many last events are read.
	lastEvents = 200
)

// Recall implements SessionService.
func (s *Server) Recall(ctx context.Context, req *sessionv1.RecallRequest) (*sessionv1.RecallResponse, error) {
	own, err := s.GetSession(ctx, &sessionv1.GetSessionRequest{Agent: req.GetAgent(), Key: req.GetKey()})
	if err != nil {
		return nil, err
	}
	earlier, err := s.store.Earlier(ctx, own.GetSession(), cmp.Or(int(req.GetLimit()), defaultOccurrences))
	if err != nil {
		return nil, err
	}
	resp := &sessionv1.RecallResponse{}
	for _, session := range earlier {
		occurrence, err := s.occurrenceOf(ctx, session)
		if fault.Is(err, fault.NotFound) {
			continue // It has just expired.
		}
		if err != nil {
			return nil, err
		}
		resp.Occurrences = append(resp.Occurrences, occurrence)
	}
	return resp, nil
}

func (s *Server) occurrenceOf(ctx context.Context, session *sessionv1.Session) (*sessionv1.Occurrence, error) {
	incident := session.GetIncident()
	r := &recollection{chats: map[string]bool{}, Occurrence: &sessionv1.Occurrence{
		Key: session.GetKey(), Incident: incident, OpenedAt: cmp.Or(incident.GetCreatedAt(), session.GetCreatedAt()),
	}}
	for after, more := int64(0), true; more; after = max(after, session.GetLastSequence()-lastEvents) {
		events, follows, err := s.store.Events(ctx, session.GetAgent(), session.GetKey(), after)
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			r.take(event)
			after = event.GetSequence()
		}
		more = follows
	}
	r.found(r.asked)
	if incident.GetStatus() != "resolved" && incident.GetStatus() != "merged" {
		r.ResolvedAt = nil
	}
	r.Remarks = r.Remarks[max(0, len(r.Remarks)-maxRemarks):]
	return r.Occurrence, nil
}

// A recollection makes an occurrence of a log.
type recollection struct {
	*sessionv1.Occurrence
	// The turns and approvals that came of a chat, whose replies are that chat's alone.
	chats map[string]bool
	// What the agent said in asking for approval, which is a part of the reply that follows.
	asked string
}

func (r *recollection) take(event *sessionv1.Event) {
	turn := event.GetWorkId()
	switch kind := event.GetKind().(type) {
	case *sessionv1.Event_Message:
		m := kind.Message
		r.chats[turn] = m.GetCaller() != "" && m.GetType() == ""
		if m.GetType() == "incident.resolved" || m.GetType() == "incident.merged" {
			r.ResolvedAt = cmp.Or(m.GetOccurredAt(), event.GetTime())
		}
		if m.GetActor().GetType() == "user" && m.GetText() != "" && (m.GetAction() == sessionv1.Action_ACTION_TURN || m.GetAction() == sessionv1.Action_ACTION_RECORD) {
			r.Remarks = append(r.Remarks, &sessionv1.Remark{Actor: m.GetActor(), Text: text.Clip(m.GetText(), maxRemarkBytes)})
		}
	case *sessionv1.Event_ApprovalDecided:
		r.chats[turn] = r.chats[kind.ApprovalDecided.GetCode()]
	case *sessionv1.Event_TurnEnded:
		ended := kind.TurnEnded
		switch reply := text.Clip(strings.TrimSpace(r.asked+"\n\n"+ended.GetReply()), maxFindingBytes); {
		case r.chats[turn]:
			r.chats[ended.GetApproval().GetCode()] = true
		case ended.GetApproval() != nil:
			r.asked = reply
		case ended.GetOutcome() == sessionv1.Outcome_OUTCOME_COMPLETED:
			r.found(reply)
		default:
			r.found(r.asked)
		}
	}
}

func (r *recollection) found(reply string) {
	if r.asked = ""; r.Finding == "" {
		r.Finding = reply
	} else if reply != "" {
		r.LastReply = reply
	}
}
