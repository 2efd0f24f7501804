package config

import (
	"maps"
	"slices"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
)

// The names of the built-in channels.
const (
	PagerDuty    = "pagerduty"
	Alertmanager = "alertmanager"
	Grafana      = "grafana"
	// SolidPing's incidents come over A2A, so it has no webhook.
	SolidPing = "solidping"
)

// ChannelNames lists an agent's webhook channels.
func ChannelNames(agent *configv1.Agent) []string {
	var names []string
	channels := agent.GetChannels()
	if channels.GetPagerduty() != nil {
		names = append(names, PagerDuty)
	}
	if channels.GetAlertmanager() != nil {
		names = append(names, Alertmanager)
	}
	if channels.GetGrafana() != nil {
		names = append(names, Grafana)
	}
	return append(names, slices.Sorted(maps.Keys(channels.GetWebhook()))...)
}

// ChannelPath is the route of a channel. An empty agent means the default one.
func ChannelPath(agent, channel string) string {
	if agent != "" {
		agent = "/" + agent
	}
	return agent + "/v1/channels/" + channel
}

// StartsTurnByDefault says whether an event that no rule matches starts a turn.
// The others are recorded.
func StartsTurnByDefault(eventType string) bool {
	return eventType == "incident.triggered" || eventType == "incident.reopened"
}

// SolidPingCommentBytes is where SolidPing cuts a comment or an agent's reply.
const SolidPingCommentBytes = 4096
