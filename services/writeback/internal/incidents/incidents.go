// Package incidents serves writeback's gRPC API: it finds the tool behind an
// incident reference, and masks secrets on the way in and out.
package incidents

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
)

const defaultAlerts = 100

// Tool is an incident tool that has an API.
type Tool interface {
	Incident(ctx context.Context, id string) (*sessionv1.Incident, error)
	Alerts(ctx context.Context, id string, limit int) (alerts []*sessionv1.Alert, more bool, err error)
	Notes(ctx context.Context, id string) ([]*writebackv1.Note, error)
	AddNote(ctx context.Context, id, markerID, markdown string) (noteID string, err error)
	SetStatus(ctx context.Context, id, status string) error
	SelfUsers(ctx context.Context) ([]string, error)
}

// Channel names one agent's channel.
type Channel struct{ Agent, Name string }

// Server is IncidentService.
type Server struct {
	writebackv1.UnimplementedIncidentServiceServer
	Config   *config.File
	Redactor *redact.Redactor
	Tools    map[Channel]Tool
}

type channelRef interface {
	GetAgent() string
	GetChannel() string
}

// call runs one call on the tool behind a reference, and masks its answer.
func call[Response proto.Message](s *Server, ref channelRef, do func(Tool) (Response, error)) (resp Response, err error) {
	agent, err := s.Config.ResolveAgent(ref.GetAgent())
	if err != nil {
		return resp, err
	}
	tool := s.Tools[Channel{agent, ref.GetChannel()}]
	if tool == nil {
		return resp, fault.New(fault.Unsupported, "agent %s has no channel %q with an API", agent, ref.GetChannel())
	}
	resp, err = do(tool)
	s.Redactor.Message(resp)
	return resp, err
}

// GetIncident implements IncidentService.
func (s *Server) GetIncident(ctx context.Context, req *writebackv1.GetIncidentRequest) (*writebackv1.GetIncidentResponse, error) {
	return call(s, req.GetIncident(), func(tool Tool) (*writebackv1.GetIncidentResponse, error) {
		incident, err := tool.Incident(ctx, req.GetIncident().GetId())
		return &writebackv1.GetIncidentResponse{Incident: incident}, err
	})
}

// ListAlerts implements IncidentService.
func (s *Server) ListAlerts(ctx context.Context, req *writebackv1.ListAlertsRequest) (*writebackv1.ListAlertsResponse, error) {
	return call(s, req.GetIncident(), func(tool Tool) (*writebackv1.ListAlertsResponse, error) {
		alerts, more, err := tool.Alerts(ctx, req.GetIncident().GetId(), cmp.Or(int(req.GetLimit()), defaultAlerts))
		return &writebackv1.ListAlertsResponse{Alerts: alerts, More: more}, err
	})
}

// ListNotes implements IncidentService.
func (s *Server) ListNotes(ctx context.Context, req *writebackv1.ListNotesRequest) (*writebackv1.ListNotesResponse, error) {
	return call(s, req.GetIncident(), func(tool Tool) (*writebackv1.ListNotesResponse, error) {
		notes, err := tool.Notes(ctx, req.GetIncident().GetId())
		return &writebackv1.ListNotesResponse{Notes: notes}, err
	})
}

// AddNote implements IncidentService.
func (s *Server) AddNote(ctx context.Context, req *writebackv1.AddNoteRequest) (*writebackv1.AddNoteResponse, error) {
	return call(s, req.GetIncident(), func(tool Tool) (*writebackv1.AddNoteResponse, error) {
		sum := sha256.Sum256([]byte(cmp.Or(req.GetRequestId(), rand.Text())))
		noteID, err := tool.AddNote(ctx, req.GetIncident().GetId(), "note_"+hex.EncodeToString(sum[:8]), s.Redactor.String(req.GetText()))
		return &writebackv1.AddNoteResponse{NoteId: noteID}, err
	})
}

// Acknowledge implements IncidentService.
func (s *Server) Acknowledge(ctx context.Context, req *writebackv1.AcknowledgeRequest) (*writebackv1.AcknowledgeResponse, error) {
	return call(s, req.GetIncident(), func(tool Tool) (*writebackv1.AcknowledgeResponse, error) {
		return &writebackv1.AcknowledgeResponse{}, tool.SetStatus(ctx, req.GetIncident().GetId(), "acknowledged")
	})
}

// Resolve implements IncidentService.
func (s *Server) Resolve(ctx context.Context, req *writebackv1.ResolveRequest) (*writebackv1.ResolveResponse, error) {
	return call(s, req.GetIncident(), func(tool Tool) (*writebackv1.ResolveResponse, error) {
		return &writebackv1.ResolveResponse{}, tool.SetStatus(ctx, req.GetIncident().GetId(), "resolved")
	})
}

// GetSelfUser implements IncidentService.
func (s *Server) GetSelfUser(ctx context.Context, req *writebackv1.GetSelfUserRequest) (*writebackv1.GetSelfUserResponse, error) {
	return call(s, req, func(tool Tool) (*writebackv1.GetSelfUserResponse, error) {
		ids, err := tool.SelfUsers(ctx)
		return &writebackv1.GetSelfUserResponse{UserIds: ids}, err
	})
}
