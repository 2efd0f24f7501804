# Prometheus rules for what should page. Send them by a path that does not need the mesh.
groups:
  - name: incidentmesh
    rules:
      - alert: IncidentmeshDown
        expr: absent(incidentmesh_redis_up == 1)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No session replica is running and can read Redis."}
      - alert: IncidentmeshIngressDown
        expr: absent(incidentmesh_ingress_up)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No ingress is running, so no event is taken."}
      - alert: IncidentmeshRefusingEvents
        expr: sum by (agent) (rate(incidentmesh_events_total{decision="unavailable"}[2m])) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Events for {{ $labels.agent }} get 503: Redis is down or full, or the backlog is."}
      - alert: IncidentmeshSignatureFailures
        # Anyone can send a wrong signature, so this pages only where it is all that comes.
        expr: >
          sum by (agent, source) (increase(incidentmesh_signature_failures_total[1h])) >= 3
          unless sum by (agent, source) (increase(incidentmesh_events_total[1h])) > 0
        labels: {severity: page}
        annotations: {summary: "Deliveries from {{ $labels.source }} are refused. After three, PagerDuty stops sending for a day."}
      - alert: IncidentmeshQueueUnclaimed
        expr: >
          max by (agent, queue) (incidentmesh_queue_age_seconds) > 120
          and max by (agent, queue) (incidentmesh_queue_depth{state="running"}) == 0
          unless on (agent, queue) label_replace(incidentmesh_agent_paused == 1 or incidentmesh_agent_throttled == 1, "queue", "turns", "", "")
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Nothing takes the work on {{ $labels.agent }}/{{ $labels.queue }}."}
      - alert: IncidentmeshDeliveriesFailing
        expr: max by (agent, queue) (incidentmesh_queue_depth{state="delayed", queue!="turns"}) > 0 and sum by (agent, queue) (increase(incidentmesh_work_ended_total{outcome="postponed"}[10m])) > 0
        for: 45m
        labels: {severity: page}
        annotations: {summary: "Work on {{ $labels.agent }}/{{ $labels.queue }} keeps being put off."}
      - alert: IncidentmeshDeadLetters
        expr: max by (agent) (incidentmesh_dead_letters) > 0
        labels: {severity: page}
        annotations: {summary: "A finding or job of {{ $labels.agent }} was given up. See incidentmesh dead-letters list."}
