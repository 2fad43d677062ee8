# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
  'balance', 'bridge', 'buffer', 'bursts', 'discovery', 'ecn', 'fib', 'gauge', 'ingress', 'pfc', 'port_classes',
  'queues', 'router', 'shards', 'stress', 'watchdog', 'workers',
]
unit_support = files('rig.c', 'routed.c')
