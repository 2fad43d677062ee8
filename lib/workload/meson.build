# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'ceiling.c',
  'connect.c',
  'graph.c',
  'job.c',
  'messages.c',
  'pattern_all_to_all.c',
  'pattern_bursts.c',
  'pattern_flows.c',
  'pattern_halving.c',
  'pattern_ring.c',
  'pattern_rpc.c',
  'pattern_tree.c',
  'report.c',
  'timeline.c',
  'training.c',
  'workload.c',
)
