# SPDX-License-Identifier: BSD-3-Clause
# Alerts on weir's /metrics. They need a scrape at least every 30 s.
groups:
  - name: weir
    rules:
      # The counter catches a storm that came and went between two scrapes.
      - alert: WeirPauseStorm
        expr: weir_priority_stormed == 1 or increase(weir_priority_storms_detected_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "Pause storm at {{ $labels.node }}.{{ $labels.port }}, priority {{ $labels.priority }}"
          description: >-
            The watchdog has found a storm in the last 5 minutes, or one goes on.
            Look at what is cabled to this port: it has stopped receiving, or relays another's pauses.

      # Both rates are of the lab's clock, so --slowdown does not change their ratio.
      - alert: WeirSustainedPause
        expr: >-
          rate(weir_priority_paused_seconds_total[2m])
          / ignoring (node, port, priority) group_left rate(weir_elapsed_seconds_total[2m]) > 0.5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }}.{{ $labels.port }} is mostly paused, on priority {{ $labels.priority }}"
          description: >-
            Its peer pauses it for {{ $value | humanizePercentage }} of the time.
            A receiver is slow, or ECN does not slow the senders before PFC does.

      - alert: WeirLosslessDrop
        expr: increase(weir_port_lossless_drops_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }}.{{ $labels.port }} dropped frames of a lossless class"
          description: >-
            It has done so in the last 5 minutes. weir_port_drops_total has the reason.
