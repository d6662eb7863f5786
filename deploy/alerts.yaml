# Example rules for Prometheus. OLAgentDown takes the scrape job to be named ol-agent.
groups:
  - name: ol-agent
    rules:
      - alert: OLAgentDown
        expr: up{job="ol-agent"} == 0 or absent(up{job="ol-agent"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The agent does not answer. It catches up when it is back.
      - alert: OLAgentBehind
        expr: ol_agent_lag_seconds > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The agent is more than five minutes behind Airflow. Its page says why.
      - alert: OLAgentDestinationHeld
        expr: ol_agent_destination_held == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.destination }} refuses all events. Check its address and credentials."
      - alert: OLAgentQueueOld
        expr: ol_agent_queue_age_seconds > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events have waited over 15 minutes for {{ $labels.destination }}."
      - alert: OLAgentEventsSetAside
        expr: ol_agent_set_aside_events > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} refused events. See 'ol-agent outbox list'."
      - alert: OLAgentExtractionTimesOut
        expr: increase(ol_agent_extraction_timeouts_total[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Events left without their lineage. See 'ol-agent why'.
