package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

func pagerDutyCommand() *cobra.Command {
	return group("pagerduty", "Try the PagerDuty channel", replayCommand(), eventsCommand())
}

type channelListing struct {
	Agent string `json:"agent"`
	Path  string `json:"path"`
	Rules int    `json:"rules"`
}

type eventListing struct {
	Type    string `json:"type"`
	Family  string `json:"family"`
	Default string `json:"default"`
}

type eventsListing struct {
	Channels []channelListing `json:"channels"`
	Events   []eventListing   `json:"events"`
}

func eventsCommand() *cobra.Command {
	var settings command.Settings
	var out output
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List the PagerDuty channels and the events that they accept",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := effectiveConfig(cmd, &settings)
			if err != nil {
				return err
			}
			listing := listEvents(file)
			if out.json {
				return out.value(listing)
			}
			rows := [][]string{{"AGENT", "ROUTE", "RULES"}}
			for _, c := range listing.Channels {
				rows = append(rows, []string{c.Agent, c.Path, strconv.Itoa(c.Rules)})
			}
			rows = append(rows, nil, []string{"EVENT", "FAMILY", "IF NO RULE MATCHES"})
			for _, e := range listing.Events {
				rows = append(rows, []string{e.Type, e.Family, e.Default})
			}
			return out.table(rows)
		},
	}
	settings.FileFlags(cmd.Flags())
	out.bind(cmd)
	return cmd
}

func listEvents(file *config.File) eventsListing {
	var listing eventsListing
	for _, name := range file.AgentNames() {
		if channel := file.GetAgents()[name].GetChannels().GetPagerduty(); channel != nil {
			listing.Channels = append(listing.Channels, channelListing{name, config.ChannelPath(name, config.PagerDuty), len(channel.GetRules())})
		}
	}
	for _, event := range pagerduty.EventTypes() {
		action := "record"
		if config.StartsTurnByDefault(event.Name) {
			action = "turn"
		}
		listing.Events = append(listing.Events, eventListing{event.Name, event.Family, action})
	}
	return listing
}
