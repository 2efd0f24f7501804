package a2a

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

// callerIDKey holds, in a message's metadata, the id that a caller gave it.
const callerIDKey = "callerMessageId"

// ids is the data part of a message.
type ids struct {
	Agent      string `json:"agent"`
	Session    string `json:"session"`
	Channel    string `json:"channel,omitempty"`
	IncidentID string `json:"incidentId,omitempty"`
	Status     string `json:"status,omitempty"`
	ServiceID  string `json:"serviceId,omitempty"`
	AlertKey   string `json:"alertKey,omitempty"`
	URL        string `json:"url,omitempty"`
	MCPURL     string `json:"mcpUrl,omitempty"`
}

func messageID(turn *agent.Turn) string { return agent.DeriveID(turn.ID()) }

// messageFor has the same ids on every attempt. Asker is the task that it answers, or nil.
func messageFor(turn *agent.Turn, card card, asker *a2a.Task, mcpURL string) *a2a.Message {
	session := turn.GetSession()
	message := &a2a.Message{
		ID:        messageID(turn),
		ContextID: turn.ConversationID(),
		Role:      a2a.MessageRoleUser,
	}
	var sent, inlined []*sessionv1.Attachment
	for _, said := range turn.Said() {
		if said.GetCallerId() != "" {
			message.SetMeta(callerIDKey, said.GetCallerId())
		}
		for _, attachment := range agent.Attached(said) {
			if strings.Contains(attachment.GetJson(), `"mcpUrl"`) {
				mcpURL = "" // The source has brought its own.
			}
			if card.takes(mediaType(attachment)) {
				sent = append(sent, attachment)
			} else {
				inlined = append(inlined, attachment)
			}
		}
	}
	if asker != nil {
		message.TaskID, message.ContextID = asker.ID, cmp.Or(asker.ContextID, message.ContextID)
		message.Parts = a2aparts.Parts(turn.Answer(inlined), sent)
		return message
	}
	wording := agent.Wording{Inlined: inlined}
	if session.GetIncident() != nil && mcpURL != "" {
		wording.Offer = fmt.Sprintf("If you have a token for the MCP server at %s, its tools tell more of the session %s of the agent %s.", mcpURL, session.GetKey(), session.GetAgent())
	}
	if session.GetIncident() != nil && card.takes(jsonType) {
		sent = append(sent, idsOf(session, mcpURL))
	}
	message.Parts = a2aparts.Parts(turn.Prompt(wording), sent)
	return message
}

const jsonType = "application/json"

func mediaType(attachment *sessionv1.Attachment) string {
	if attachment.GetJson() != "" {
		return jsonType
	}
	return cmp.Or(attachment.GetMediaType(), "application/octet-stream")
}

func idsOf(session *sessionv1.Session, mcpURL string) *sessionv1.Attachment {
	incident := session.GetIncident()
	encoded, _ := json.Marshal(ids{ // Strings always marshal.
		Agent: session.GetAgent(), Session: session.GetKey(), Channel: incident.GetChannel(), IncidentID: incident.GetId(),
		Status: incident.GetStatus(), ServiceID: incident.GetService().GetId(), AlertKey: incident.GetAlertKey(), URL: incident.GetUrl(), MCPURL: mcpURL,
	})
	return &sessionv1.Attachment{Content: &sessionv1.Attachment_Json{Json: string(encoded)}}
}
