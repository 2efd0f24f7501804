// Package runbook names the sessions of runbook tasks, and gives templates their variables.
package runbook

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// Prefix starts the key of every task's session.
const Prefix = "runbook:"

// Key returns the key of a task's session.
func Key(id string, number int32) string { return fmt.Sprint(Prefix, id, ":", number) }

// Merge returns a task as it is started again: what is not given stays as known.
func Merge(known, given *sessionv1.RunbookTask) *sessionv1.RunbookTask {
	merged := &sessionv1.RunbookTask{Id: fmt.Sprint(given.GetNumber())}
	proto.Merge(merged, known)
	proto.Merge(merged, given)
	merged.Rehearsal = given.GetRehearsal()
	return merged
}
