# Every server reports the whole store, so each rule takes the maximum over servers and never their sum.
# The thresholds are starting points.
groups:
  - name: palier
    rules:
      - alert: PalierDown
        expr: absent(up{job="palier"} == 1)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No server gives its metrics. Check the servers, the store and the scraper's key.

      - alert: PalierUnknownOutcome
        expr: max by (agent) (palier_wait_oldest_seconds{kind="unknown_outcome"}) > 300
        labels: { severity: page }
        annotations:
          summary: Nobody knows whether a write of {{ $labels.agent }} happened. See "palier operation list --status unknown".

      - alert: PalierUndoFailed
        expr: max by (kind) (palier_alerts_open{kind=~"undo_failed|late_effect|damaged"}) > 0
        labels: { severity: page }
        annotations:
          summary: A system of record may be wrong ({{ $labels.kind }}). See "palier alert list --status open".

      - alert: PalierNoWorker
        expr: max by (agent) (palier_worker_silence_seconds) > 120
        labels: { severity: page }
        annotations:
          summary: No worker serves the active version of {{ $labels.agent }}.

      - alert: PalierSignalsStuck
        expr: max(palier_signal_oldest_seconds) > 120
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Starts and approvals are recorded but do not reach their workflows. Check Temporal and the sweep.

      - alert: PalierSweepStopped
        expr: max(palier_sweep_age_seconds) > 120
        labels: { severity: page }
        annotations:
          summary: No worker has finished a sweep for {{ $value | humanizeDuration }}. Check the workers and the store.

      - alert: PalierManyUnknownOutcomes
        expr: max by (agent) (sum by (instance, agent) (increase(palier_unknown_outcomes_total[15m]))) > 10
        labels: { severity: ticket }
        annotations:
          summary: Writes of {{ $labels.agent }} keep timing out or losing their answers.

      - alert: PalierApprovalWaiting
        expr: max by (agent) (palier_wait_oldest_seconds{kind="approval"}) > 4 * 3600
        labels: { severity: ticket }
        annotations:
          summary: An approval for {{ $labels.agent }} has waited {{ $value | humanizeDuration }}.

      - alert: PalierApprovalsExpire
        expr: max by (agent, category) (increase(palier_approvals_total{status="expired"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Approvals of {{ $labels.category }} for {{ $labels.agent }} expired with nobody deciding.

      - alert: PalierManyDenials
        expr: |
          max by (agent) (sum by (instance, agent) (rate(palier_decisions_total{decision="denied"}[15m])))
            / max by (agent) (sum by (instance, agent) (rate(palier_decisions_total[15m]))) > 0.2
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.agent }} are denied."

      - alert: PalierSlowWakeUps
        expr: histogram_quantile(0.95, max by (le, cause) (rate(palier_wake_delay_seconds_bucket[15m]))) > 5
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Tasks are slow to go on after their {{ $labels.cause }}. The workers or Temporal may be overloaded.

      - alert: PalierCapNearlyUsed
        expr: max by (agent, cap, tool, unit) (palier_cap_used / (palier_cap_limit > 0)) > 0.8
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.agent }} has used {{ $value | humanizePercentage }} of the cap {{ $labels.cap }}."

      - alert: PalierNotificationsUndelivered
        expr: max(palier_alerts_open{kind="undelivered"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: Notifications have failed. See "palier notification list --status failed".

      - alert: PalierNotificationsStuck
        expr: max by (channel) (palier_notifications{status="pending"}) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: The channel {{ $labels.channel }} has had unsent notifications for half an hour.
