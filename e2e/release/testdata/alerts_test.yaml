rule_files: [../../../deploy/alerts.yaml]
tests:
  # All is well for half an hour, and then nothing is.
  - interval: 1m
    input_series:
      - { series: 'up{job="ol-agent"}', values: 1x30 0x20 }
      - { series: ol_agent_lag_seconds, values: 0.3x30 60+60x20 }
      - { series: 'ol_agent_destination_held{destination="http"}', values: 0x30 1x20 }
      - { series: 'ol_agent_queue_age_seconds{destination="http"}', values: 0x30 1000x20 }
      - { series: 'ol_agent_set_aside_events{destination="http"}', values: 0x30 2x20 }
      - { series: ol_agent_extraction_timeouts_total, values: 0x30 1x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{ labels: "{}", value: 6 }]
