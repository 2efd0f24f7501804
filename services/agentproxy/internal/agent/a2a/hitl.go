package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

// hitlURI names kagent's extension for asking a person, and is its key in a
// message's metadata. See docs/architecture/human-in-the-loop.md in kagent-dev/kagent.
const hitlURI = "https://kagent.dev/extensions/hitl/v1"

var refusal = regexp.MustCompile(`(?i)^\W*(no|not|nope|don'?t|do not|reject|decline|deny|cancel|stop)\b`)

type hitlRequest struct {
	Type, ID  string
	Questions []json.RawMessage
	Tools     []hitlTool
	// The calls of a subagent, which are the ones that will run.
	Nested struct{ Tools []hitlTool }
}

type hitlTool struct {
	ID, Name string
	CallID   string `json:"call_id"`
	Args     json.RawMessage
}

// hitlQuestion is what its response must repeat of a request.
type hitlQuestion struct {
	Type      string   `json:"type"`
	ID        string   `json:"id,omitempty"`
	Questions int      `json:"questions,omitempty"`
	ToolIDs   []string `json:"tools,omitempty"`
}

type hitlResponse struct {
	Type      string         `json:"type"`
	ID        string         `json:"id,omitempty"`
	Approvals []hitlApproval `json:"approvals,omitempty"`
	Answers   []hitlAnswer   `json:"answers,omitempty"`
	Action    string         `json:"action,omitempty"`
}

type hitlApproval struct {
	ID              string `json:"id"`
	Approved        bool   `json:"approved"`
	RejectionReason string `json:"rejection_reason,omitempty"`
}

type hitlAnswer struct {
	Answer []string `json:"answer"`
}

// readHITL reads a status message's request, if it has one, and the approval that it asks for.
func readHITL(message *a2a.Message, turn *agent.Turn) (hitlQuestion, *sessionv1.ApprovalRequest) {
	var request hitlRequest
	if message != nil {
		encoded, _ := json.Marshal(message.Metadata[hitlURI]) // It came from JSON.
		_ = wire.Unmarshal(encoded, &request)
	}
	asked := hitlQuestion{Type: request.Type, ID: request.ID, Questions: len(request.Questions)}
	if len(request.Nested.Tools) > 0 {
		request.Tools = request.Nested.Tools
	}
	if request.Type != "tool_approval_request" || len(request.Tools) == 0 {
		return asked, nil
	}
	calls := &sessionv1.ApprovalRequest{}
	for _, tool := range request.Tools {
		asked.ToolIDs = append(asked.ToolIDs, tool.ID)
		calls.Calls = append(calls.Calls, &sessionv1.ToolCall{Id: turn.UniqueID(cmp.Or(tool.ID, tool.CallID)), Name: tool.Name, Arguments: agent.Arguments(tool.Args)})
	}
	return asked, calls
}

// answer adds the response to a message that is about to be sent.
func (q hitlQuestion) answer(ctx context.Context, turn *agent.Turn, message *a2a.Message) error {
	response := hitlResponse{Type: strings.Replace(q.Type, "_request", "_response", 1), ID: q.ID}
	switch {
	case turn.GetDecided() != nil && len(q.ToolIDs) > 0:
		approved, err := turn.Approved(ctx)
		if err != nil {
			return err
		}
		for i, call := range turn.GetResumes().GetApproval().GetCalls() {
			answer := hitlApproval{ID: q.ToolIDs[i], Approved: slices.Contains(approved, call)}
			if !answer.Approved {
				answer.RejectionReason = approval.Denial(turn.GetDecided())
			}
			response.Approvals = append(response.Approvals, answer)
		}
		message.Parts = a2aparts.Parts("The request was "+approval.Outcome(turn.GetDecided())+".", nil)
	case q.Type == "ask_user_request":
		response.Answers = slices.Repeat([]hitlAnswer{{[]string{turn.Words()}}}, max(q.Questions, 1))
	case q.Type == "url_elicitation_request":
		if response.Action = "accept"; refusal.MatchString(turn.Words()) {
			response.Action = "decline"
		}
	default:
		return nil
	}
	message.Extensions = []string{hitlURI}
	message.SetMeta(hitlURI, response)
	return nil
}
