openapiOptions:
  file:
    - file: incidentmesh/agentproxy/v1/agent_service.proto # The merged document takes the first file's options.
      option:
        info: {title: incidentmesh, version: v1}
        securityDefinitions:
          security:
            token: {type: TYPE_API_KEY, in: IN_HEADER, name: X-Api-Key}
        security:
          - securityRequirement: {token: {}}
