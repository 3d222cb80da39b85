# For `promtool test rules`: each alert fires for the one pipeline that has its fault, and none for a healthy one.
rule_files: [../../examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="tailrace",instance="down"}', values: 0x20 }
      - { series: 'tailrace_retention_warning{instance="expiring"}', values: 1x20 }
      - { series: 'tailrace_info{instance="slot",source="postgres"}', values: 1x20 }
      - { series: 'tailrace_retained_bytes{instance="slot"}', values: 30000000000x20 }
      - { series: 'tailrace_lag_seconds{instance="late"}', values: 600+60x20 }
      - { series: 'tailrace_phase{instance="cut-off",phase="starting"}', values: 1x20 }
      - { series: 'tailrace_restarts_total{instance="flapping"}', values: 0+1x20 }
      - { series: 'tailrace_plugin_retrying_seconds{instance="failing"}', values: 0+60x20 }
      - { series: 'tailrace_dead_letters{instance="letters"}', values: 1x20 }
      - { series: 'tailrace_dead_letters_bytes{instance="full"}', values: 90x20 }
      - { series: 'tailrace_dead_letters_limit_bytes{instance="full"}', values: 100x20 }
      - { series: 'tailrace_tables_left_out{instance="keyless"}', values: 1x20 }

      # It has a sink that flushes each quarter of an hour, a week of binlogs, and one short outage.
      - { series: 'up{job="tailrace",instance="well"}', values: 1x20 }
      - { series: 'tailrace_info{instance="well",source="mysql"}', values: 1x20 }
      - { series: 'tailrace_retained_bytes{instance="well"}', values: 30000000000x20 }
      - { series: 'tailrace_retention_warning{instance="well"}', values: 0x20 }
      - { series: 'tailrace_lag_seconds{instance="well"}', values: 0x4 0+60x15 }
      - { series: 'tailrace_phase{instance="well",phase="starting"}', values: 0x18 1 1 }
      - { series: 'tailrace_restarts_total{instance="well"}', values: 0x18 1 2 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { value: 1, labels: '{alertname="TailraceDown",instance="down"}' }
          - { value: 1, labels: '{alertname="TailraceRetentionRunningOut",instance="expiring"}' }
          - { value: 1, labels: '{alertname="TailraceSlotHoldsMuchLog",instance="slot"}' }
          - { value: 1, labels: '{alertname="TailraceLagging",instance="late"}' }
          - { value: 1, labels: '{alertname="TailraceNotReading",instance="cut-off"}' }
          - { value: 1, labels: '{alertname="TailraceRestarting",instance="flapping"}' }
          - { value: 1, labels: '{alertname="TailracePluginFailing",instance="failing"}' }
          - { value: 1, labels: '{alertname="TailraceDeadLetters",instance="letters"}' }
          - { value: 1, labels: '{alertname="TailraceDeadLettersNearlyFull",instance="full"}' }
          - { value: 1, labels: '{alertname="TailraceTablesLeftOut",instance="keyless"}' }
