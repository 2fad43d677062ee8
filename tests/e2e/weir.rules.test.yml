# SPDX-License-Identifier: BSD-3-Clause
# For `promtool test rules`. Each alert fires where it should, only there, and ends.
rule_files: [../../contrib/prometheus/weir.rules.yml]
evaluation_interval: 30s

tests:
  # p0's storm lasts from 1 to 10 minutes. p1's falls between two scrapes. p2's was long ago.
  - interval: 30s
    input_series:
      - {series: 'weir_priority_stormed{node="s0",port="p0",priority="3"}', values: 0 0 1+0x17 0+0x20}
      - {series: 'weir_priority_storms_detected_total{node="s0",port="p0",priority="3"}', values: 0 0 1+0x38}
      - {series: 'weir_priority_stormed{node="s0",port="p1",priority="3"}', values: 0+0x40}
      - {series: 'weir_priority_storms_detected_total{node="s0",port="p1",priority="3"}', values: 0+0x23 1+0x16}
      - {series: 'weir_priority_stormed{node="s0",port="p2",priority="3"}', values: 0+0x40}
      - {series: 'weir_priority_storms_detected_total{node="s0",port="p2",priority="3"}', values: 7+0x40}
    alert_rule_test:
      - {eval_time: 30s, alertname: WeirPauseStorm}
      - eval_time: 1m
        alertname: WeirPauseStorm
        exp_alerts: &storm_at_p0
          - exp_labels: {severity: critical, node: s0, port: p0, priority: "3"}
            exp_annotations:
              summary: Pause storm at s0.p0, priority 3
              description: &storm >-
                The watchdog has found a storm in the last 5 minutes, or one goes on.
                Look at what is cabled to this port: it has stopped receiving, or relays another's pauses.
      - {eval_time: 9m, alertname: WeirPauseStorm, exp_alerts: *storm_at_p0}
      - {eval_time: 11m, alertname: WeirPauseStorm}
      - eval_time: 12m
        alertname: WeirPauseStorm
        exp_alerts:
          - exp_labels: {severity: critical, node: s0, port: p1, priority: "3"}
            exp_annotations: {summary: "Pause storm at s0.p1, priority 3", description: *storm}
      - {eval_time: 18m, alertname: WeirPauseStorm}

  # a's clock is slowed 10 times, and its port is paused 80% of the time for 6 minutes. b's p0 is
  # paused longer by the wall clock, but only 40% of the time; its p1 wholly, but for 90 s.
  - interval: 30s
    input_series:
      - {series: 'weir_elapsed_seconds_total{instance="a"}', values: 0+3x20}
      - {series: 'weir_priority_paused_seconds_total{instance="a",node="s0",port="p0",priority="3"}', values: 0+2.4x11 28.8+0x8}
      - {series: 'weir_elapsed_seconds_total{instance="b"}', values: 0+30x20}
      - {series: 'weir_priority_paused_seconds_total{instance="b",node="s0",port="p0",priority="3"}', values: 0+12x20}
      - {series: 'weir_priority_paused_seconds_total{instance="b",node="s0",port="p1",priority="3"}', values: 0+0x5 30 60 90+0x12}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirSustainedPause}
      - eval_time: 4m30s
        alertname: WeirSustainedPause
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, node: s0, port: p0, priority: "3"}
            exp_annotations:
              summary: s0.p0 is mostly paused, on priority 3
              description: >-
                Its peer pauses it for 80% of the time.
                A receiver is slow, or ECN does not slow the senders before PFC does.
      - {eval_time: 8m, alertname: WeirSustainedPause}

  # p0 drops one frame. p1's counter only starts again, with weir.
  - interval: 30s
    input_series:
      - {series: 'weir_port_lossless_drops_total{node="s0",port="p0"}', values: 0 0 1+0x18}
      - {series: 'weir_port_lossless_drops_total{node="s0",port="p1"}', values: 9 9 0+0x18}
    alert_rule_test:
      - {eval_time: 30s, alertname: WeirLosslessDrop}
      - eval_time: 1m
        alertname: WeirLosslessDrop
        exp_alerts:
          - exp_labels: {severity: critical, node: s0, port: p0}
            exp_annotations:
              summary: s0.p0 dropped frames of a lossless class
              description: It has done so in the last 5 minutes. weir_port_drops_total has the reason.
      - {eval_time: 7m, alertname: WeirLosslessDrop}
