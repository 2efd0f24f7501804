package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// How often work may lose its worker before it is taken for the cause.
const (
	maxTurnRestarts  = 3
	maxOtherRestarts = 10
)

// Claim asks for work from one queue of some agents.
type Claim struct {
	Agents []string
	Queue  string
	Max    int
	// Limit caps how much of an agent's queue is leased at once. Zero means no cap.
	Limit int
	// Hourly caps how much of it begins in any hour. Zero means no cap.
	Hourly int
	// Wait is how long to wait if there is no work.
	Wait time.Duration
}

// Claim leases work, and returns as soon as there is any.
func (s *Store) Claim(ctx context.Context, claim Claim) ([]*sessionv1.Work, error) {
	var topics []string
	for _, agent := range claim.Agents {
		topics = append(topics, queueTopic(agent, claim.Queue))
	}
	// Subscribe before looking, so that nothing falls between the two.
	waiter := s.waiters.add(topics...)
	defer s.waiters.remove(waiter)

	for deadline := time.Now().Add(claim.Wait); ; {
		nap := time.Until(deadline)
		// A random order keeps a busy agent from starving the rest.
		for _, i := range rand.Perm(len(claim.Agents)) {
			work, due, err := s.claimFrom(ctx, claim.Agents[i], claim)
			if err != nil || len(work) > 0 {
				return work, err
			}
			if due >= 0 {
				nap = min(nap, due)
			}
		}
		if !time.Now().Before(deadline) {
			return nil, nil
		}
		if err := waiter.wait(ctx, nap); err != nil {
			return nil, err
		}
	}
}

// claimFrom also returns how soon something may come due, or less than zero.
func (s *Store) claimFrom(ctx context.Context, agent string, claim Claim) ([]*sessionv1.Work, time.Duration, error) {
	isTurn, restarts := claim.Queue == turnQueue, maxOtherRestarts
	if isTurn {
		restarts = maxTurnRestarts
	}
	// If the caller leaves now, the answer is still needed to hand the work back.
	reply, err := s.run(context.WithoutCancel(ctx), s.scripts.claim, agent, with(
		claim.Queue, claim.Max, claim.Limit, claim.Hourly, s.options.Patience, s.options.Lease, randomID(), restarts,
		postponed("its worker stopped answering"),
		givenUp(isTurn, fmt.Sprintf("its worker stopped answering %d times", restarts+1))))
	if err != nil {
		return nil, 0, err
	}
	due := reply.milliseconds()
	var claimed []*sessionv1.Work
	for list := reply.list(); list.more(); {
		claimed = append(claimed, list.list().work(agent, s.options.Lease))
	}
	if ctx.Err() != nil && len(claimed) > 0 {
		s.release(context.WithoutCancel(ctx), agent, claimed)
		return nil, 0, ctx.Err()
	}
	return claimed, due, reply.err()
}

func (s *Store) release(ctx context.Context, agent string, claimed []*sessionv1.Work) {
	var results []*sessionv1.Result
	for _, work := range claimed {
		results = append(results, &sessionv1.Result{Lease: work.GetLease(), Kind: &sessionv1.Result_Release{}})
	}
	_, _ = s.Finish(ctx, agent, results) // If this fails, the leases run out.
}

// work reads the values that lease returned.
func (r *reader) work(agent string, lease time.Duration) *sessionv1.Work {
	work := &sessionv1.Work{
		Lease:         &sessionv1.Lease{Agent: agent, WorkId: r.string(), Token: r.string()},
		LeaseDuration: durationpb.New(lease),
		Attempt:       int32(r.int()),
		Elapsed:       durationpb.New(r.milliseconds()),
		Checkpoint:    []byte(r.string()),
		CheckpointAge: durationpb.New(r.milliseconds()),
		Memory:        []byte(r.string()),
	}
	work.Kind = KindOf(work.GetLease())
	if trace := (&sessionv1.TraceContext{}); r.message(trace) {
		work.Trace = trace
	}
	work.Session = r.list().session(agent)
	work.Events, work.OmittedEvents = r.events(), int32(r.int())
	question := &sessionv1.Event{}
	r.message(question)
	work.Resumes, work.Stop = question.GetTurnEnded(), r.string()
	decided := &sessionv1.Event{}
	r.message(decided)
	work.Decided, work.CallsStarted = decided.GetApprovalDecided(), r.flag()
	if age := r.milliseconds(); age >= 0 {
		work.ApprovalAge = durationpb.New(age)
	}
	return work
}

// KindOf tells what kind of work a lease is on.
func KindOf(lease *sessionv1.Lease) sessionv1.WorkKind {
	switch id := lease.GetWorkId(); {
	case strings.HasPrefix(id, turnPrefix):
		return sessionv1.WorkKind_WORK_KIND_TURN
	case strings.HasPrefix(id, jobPrefix):
		return sessionv1.WorkKind_WORK_KIND_JOB
	default:
		return sessionv1.WorkKind_WORK_KIND_DELIVERY
	}
}
