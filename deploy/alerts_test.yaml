rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'incidentmesh_redis_up', values: "1 1 1 0 0 0 0"}
      - {series: 'incidentmesh_agent_paused{agent="a"}', values: "1x6"}
      - {series: 'incidentmesh_queue_age_seconds{agent="a", queue="turns"}', values: "0+60x6"}
      - {series: 'incidentmesh_queue_age_seconds{agent="a", queue="audit"}', values: "0+60x6"}
      - {series: 'incidentmesh_queue_depth{agent="a", queue="turns", state="running"}', values: "0x6"}
      - {series: 'incidentmesh_queue_depth{agent="a", queue="audit", state="running"}', values: "0x6"}
    alert_rule_test:
      - {eval_time: 2m, alertname: IncidentmeshDown}
      - eval_time: 6m
        alertname: IncidentmeshDown
        exp_alerts:
          - {exp_labels: {severity: page}, exp_annotations: {summary: "No session replica is running and can read Redis."}}
      # A paused agent's turns are meant to wait.
      - eval_time: 6m
        alertname: IncidentmeshQueueUnclaimed
        exp_alerts:
          - {exp_labels: {severity: page, agent: a, queue: audit}, exp_annotations: {summary: "Nothing takes the work on a/audit."}}
