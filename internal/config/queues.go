package config

import (
	"crypto/sha256"
	"encoding/hex"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
)

// PagerDutyQueue carries an agent's notes. Each sink has a queue of its own, so
// that one that fails delays no other. The names of built-in queues have a dot,
// which those that users pick cannot have.
const PagerDutyQueue = "sink." + PagerDuty

// SinkQueue names a sink's queue after its destination, so that reordering the
// config sends no waiting delivery to the wrong place.
func SinkQueue(sink *configv1.Sink) string {
	switch kind := sink.GetKind().(type) {
	case *configv1.Sink_Slack:
		return "sink.slack." + kind.Slack.GetChannel()
	case *configv1.Sink_Webhook:
		return "sink.webhook." + digest(kind.Webhook.GetUrl())
	case *configv1.Sink_Solidping:
		return "sink.solidping." + digest(kind.Solidping.GetUrl())
	default:
		return sink.GetWorker().GetQueue()
	}
}

func digest(url string) string {
	sum := sha256.Sum256([]byte(url))
	return hex.EncodeToString(sum[:6])
}

// ReplyQueues lists where the outcome of a turn goes that began on the channel.
func ReplyQueues(agent *configv1.Agent, channel string) []string {
	var queues []string
	if channel == PagerDuty && agent.GetChannels().GetPagerduty().GetDeliverReplies() {
		queues = append(queues, PagerDutyQueue)
	}
	for _, sink := range agent.GetNotify() {
		if sink.GetSolidping() == nil || channel == SolidPing {
			queues = append(queues, SinkQueue(sink))
		}
	}
	return queues
}
