package agent

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// When says when an earlier incident was, and how long it lasted.
func When(earlier *sessionv1.Occurrence) string {
	opened := "opened " + Time(earlier.GetOpenedAt())
	if earlier.GetResolvedAt() == nil {
		return opened + ", not known to be resolved"
	}
	lasted := max(0, earlier.GetResolvedAt().AsTime().Sub(earlier.GetOpenedAt().AsTime()))
	return opened + ", resolved after " + lasted.Round(time.Second).String()
}

// Remark says who wrote what.
func Remark(remark *sessionv1.Remark) string {
	return cmp.Or(remark.GetActor().GetName(), remark.GetActor().GetId()) + " wrote: " + remark.GetText()
}

// recalled tells of the earlier times that the alert fired.
func (t *Turn) recalled() string {
	var all []string
	for i, earlier := range t.Earlier {
		var out lines
		out.section(fmt.Sprintf("Earlier incident %d of %d with this alert key, newest first", i+1, t.GetSession().GetEarlierOccurrences()))
		out.field("Title", earlier.GetIncident().GetTitle())
		out.field("Service", earlier.GetIncident().GetService().GetName())
		out.field("When", When(earlier))
		// People know how it ended, so a cut takes the findings first.
		for _, remark := range earlier.GetRemarks() {
			out.WriteString(Remark(remark) + "\n")
		}
		out.field("Finding then", earlier.GetFinding())
		out.field("Last reply then", earlier.GetLastReply())
		all = append(all, out.String())
	}
	return strings.Join(share(earlierBytes, all), "")
}
