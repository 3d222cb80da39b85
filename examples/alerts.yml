# Alert rules for Prometheus. List this file under `rule_files`, and scrape each pipeline's `[http] listen` address in
# a job named tailrace. docs/monitoring.md explains the metrics.
groups:
  - name: tailrace
    rules:
      - alert: TailraceDown
        expr: up{job="tailrace"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Its log says why it stopped. Meanwhile a slot makes PostgreSQL keep its log, and binlogs expire.

      - alert: TailraceRetentionRunningOut
        expr: tailrace_retention_warning == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has used over half of the server's retention"
          description: Once the log is removed, a new snapshot is needed. `tailrace status` names the setting to raise.

      # Set this to what the server's disk can spare. It is the only warning where no setting limits the slot.
      - alert: TailraceSlotHoldsMuchLog
        expr: tailrace_retained_bytes > 20 * 1024^3 and on (job, instance) tailrace_info{source="postgres"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The slot of {{ $labels.instance }} holds {{ $value | humanize1024 }}B of log"
          description: Get the pipeline moving, or end a long transaction on the server.

      # Changes also wait for a sink's `flush.interval`, which can be 15 minutes. Lower this if your sinks are quicker.
      - alert: TailraceLagging
        expr: tailrace_lag_seconds > 20 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind"
          description: Its page shows which stage holds it back.

      - alert: TailraceNotReading
        expr: tailrace_phase{phase="starting"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} can't reach its source, or can't open a plugin"
          description: Its page shows the last error and its remedy.

      - alert: TailraceRestarting
        expr: increase(tailrace_restarts_total[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps starting again from its position"
          description: Its page shows the last error and its remedy.

      - alert: TailracePluginFailing
        expr: tailrace_plugin_retrying_seconds > 5 * 60
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.name }} of {{ $labels.instance }} keeps failing"
          description: Nothing is lost, but the position waits for it. The page shows its error.

      - alert: TailraceDeadLetters
        expr: tailrace_dead_letters > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has set rows aside"
          description: See why with `tailrace dead-letters list`, and then replay or drop them.

      - alert: TailraceDeadLettersNearlyFull
        expr: tailrace_dead_letters_bytes / tailrace_dead_letters_limit_bytes > 0.8
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} will stop, as its dead letters near their limit"
          description: Replay or drop them, or raise `dead-letters.max-size` and run `tailrace reload`.

      - alert: TailraceTablesLeftOut
        expr: tailrace_tables_left_out > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} can't capture every table that its config names"
          description: "`tailrace status` names each, with its fix."
