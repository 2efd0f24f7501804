package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/genproto/googleapis/api/httpbody"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// card is one document for both versions. The SDK's own union has a security
// scheme that its parser for 1.0 refuses.
type card struct {
	Name                 string           `json:"name"`
	Description          string           `json:"description"`
	Version              string           `json:"version"`
	SupportedInterfaces  []offer          `json:"supportedInterfaces"`
	Capabilities         capabilities     `json:"capabilities"`
	DefaultInputModes    []string         `json:"defaultInputModes"`
	DefaultOutputModes   []string         `json:"defaultOutputModes"`
	Skills               []a2a.AgentSkill `json:"skills"`
	SecuritySchemes      json.RawMessage  `json:"securitySchemes"`
	SecurityRequirements json.RawMessage  `json:"securityRequirements"`

	*legacyFields
}

type legacyFields struct {
	URL                string          `json:"url"`
	ProtocolVersion    string          `json:"protocolVersion"`
	PreferredTransport string          `json:"preferredTransport"`
	Security           json.RawMessage `json:"security"`
}

type offer struct {
	URL             string `json:"url"`
	ProtocolBinding string `json:"protocolBinding"`
	ProtocolVersion string `json:"protocolVersion"`
}

type capabilities struct {
	Streaming         bool `json:"streaming"`
	PushNotifications bool `json:"pushNotifications"`
}

// GetCard implements A2AService. It asks no agent, so it answers through any outage.
func (s *Server) GetCard(ctx context.Context, req *ingressv1.GetCardRequest) (*httpbody.HttpBody, error) {
	name, err := s.env.Config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	endpoint := s.env.Config.Link("/" + name + "/v1/a2a")
	description := cmp.Or(s.env.Config.GetAgents()[name].GetDescription(), "Investigates incidents and answers questions about them.")
	modes := []string{"text/plain", "application/json"}
	c := card{
		Name: name, Description: description, Version: "1.0.0",
		// SolidPing takes the first.
		SupportedInterfaces: []offer{{endpoint, "JSONRPC", current}, {endpoint, "JSONRPC", legacy}},
		Capabilities:        capabilities{Streaming: true}, DefaultInputModes: modes, DefaultOutputModes: modes,
		Skills:               []a2a.AgentSkill{{ID: "investigate", Name: "Investigate an incident", Description: description, Tags: []string{"incident"}}},
		SecuritySchemes:      json.RawMessage(`{"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}`),
		SecurityRequirements: json.RawMessage(`[{"schemes": {"bearer": {"list": []}}}]`),
	}
	// Whoever says that it speaks 1.0 may be strict about the fields of 0.3.
	if versionAsked(ctx, req.GetVersion()) != current {
		c.legacyFields = &legacyFields{endpoint, "0.3.0", "JSONRPC", json.RawMessage(`[{"bearer": []}]`)}
		c.SecuritySchemes = json.RawMessage(`{"bearer": {"type": "http", "scheme": "bearer", "httpAuthSecurityScheme": {"scheme": "bearer"}}}`)
	}
	data, err := json.Marshal(c)
	request.SetHeader(ctx, "Vary", a2a.SvcParamVersion)
	request.SetHeader(ctx, "Cache-Control", "max-age=300")
	request.SetHeader(ctx, "ETag", strconv.Quote(source.Digest(string(data))))
	return &httpbody.HttpBody{ContentType: "application/json", Data: data}, err
}
