package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

const defaultPageSize = 50

// Session returns one session in full.
func (s *Store) Session(ctx context.Context, agent, key string) (*sessionv1.Session, error) {
	reply, err := s.run(ctx, s.scripts.getSession, agent, with(key))
	if err != nil {
		return nil, err
	}
	return reply.onlySession(agent, key)
}

// onlySession reads a reply that is one session's view, or empty if there is none.
func (r *reader) onlySession(agent, key string) (*sessionv1.Session, error) {
	if !r.more() {
		return nil, noSession(agent, key)
	}
	session := r.session(agent)
	return session, r.err()
}

func noSession(agent, key string) error {
	return fault.New(fault.NotFound, "agent %s has no session %q", agent, key)
}

func badPageToken() error {
	return fault.New(fault.Invalid, "the page token is not one that this call returned")
}

// Sessions returns a page of the agents' sessions, newest first. They are ordered
// by creation time and then by agent, and a page token is one such pair.
func (s *Store) Sessions(ctx context.Context, agents []string, req *sessionv1.ListSessionsRequest) (*sessionv1.ListSessionsResponse, error) {
	size := cmp.Or(int(req.GetPageSize()), defaultPageSize)
	lastCreated, lastAgent, _ := strings.Cut(cmp.Or(req.GetPageToken(), "+inf"), ".")
	if _, err := strconv.ParseUint(lastCreated, 10, 63); err != nil && req.GetPageToken() != "" {
		return nil, badPageToken()
	}
	index, value := "sessions", ""
	switch filter := req.GetFilter().(type) {
	case *sessionv1.ListSessionsRequest_OpenOnService:
		index, value = "open_on", filter.OpenOnService
	case *sessionv1.ListSessionsRequest_AlertKey:
		index, value = "alert_key", filter.AlertKey
	}
	if req.GetOpen() {
		index = "open"
	}

	var sessions []*sessionv1.Session
	for _, agent := range agents {
		bound := lastCreated
		if agent <= lastAgent {
			bound = "(" + bound
		}
		page, err := s.indexed(ctx, agent, with(index, value, bound, size+1))
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, page...)
	}
	slices.SortFunc(sessions, func(a, b *sessionv1.Session) int {
		return cmp.Or(cmp.Compare(created(b), created(a)), cmp.Compare(a.GetAgent(), b.GetAgent()))
	})
	if len(sessions) <= size {
		return &sessionv1.ListSessionsResponse{Sessions: sessions}, nil
	}
	last := sessions[size-1]
	return &sessionv1.ListSessionsResponse{
		Sessions:      sessions[:size],
		NextPageToken: strconv.FormatInt(created(last), 10) + "." + last.GetAgent(),
	}, nil
}

// Earlier returns the newest sessions before this one that have its alert key.
func (s *Store) Earlier(ctx context.Context, session *sessionv1.Session, limit int) ([]*sessionv1.Session, error) {
	return s.indexed(ctx, session.GetAgent(), with("alert_key", session.GetIncident().GetAlertKey(), fmt.Sprint("(", created(session)), limit))
}

func (s *Store) indexed(ctx context.Context, agent string, args *arguments) ([]*sessionv1.Session, error) {
	reply, err := s.run(ctx, s.scripts.listSessions, agent, args)
	if err != nil {
		return nil, err
	}
	var sessions []*sessionv1.Session
	for reply.more() {
		sessions = append(sessions, reply.list().session(agent))
	}
	return sessions, reply.err()
}

func created(session *sessionv1.Session) int64 { return session.GetCreatedAt().AsTime().UnixMicro() }
