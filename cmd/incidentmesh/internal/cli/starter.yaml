# The config of incidentmesh. `incidentmesh check` validates it; it is read at start.
# A secret is named here, never written: `incidentmesh secret set NAME` stores one.

# Where PagerDuty reaches the mesh.
public_url: PUBLIC_URL

agents:
  responder: # its name in URLs
    instructions: Investigate and report. Do not restart anything.

    # A summary written without a model, so that the path works before you have an agent.
    brief: {}
    # To use your own, put this in its place:
    # a2a:
    #   url: https://agent.example.com
    #   auth: {bearer: {secret: AGENT_TOKEN}}
    # Or a model with MCP servers, whose tools need approval unless `allow` lists them:
    # model:
    #   name: some-model
    #   api_key: {secret: LLM_KEY}
    #   mcp: {k8s: {url: https://mcp.example.com/mcp, allow: [get_*]}}

    channels:
      # Uses the secrets PAGERDUTY_WEBHOOK_SECRET and PAGERDUTY_TOKEN.
      pagerduty:
        deliver_replies: true # post each finding as a note
        # A trigger or a reopen starts a turn, and the agent sees other events with
        # its next one. Rules change that; the first match wins.
        # rules:
        #   - when: incident.urgency == "low"
        #     do: skip
        #   - when: event.family == "note"
        #     message: "Note from {{ actor.name }}: {{ event.text }}"

    # notify:
    #   - slack: {channel: C0123456, token: {secret: SLACK_TOKEN}}
