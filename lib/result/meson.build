# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bottleneck.c',
  'collect.c',
  'collect_jobs.c',
  'collect_nodes.c',
  'collector.c',
  'columns.c',
  'findings.c',
  'judge.c',
  'junit.c',
  'output.c',
  'port_table.c',
  'summary.c',
  'table.c',
  'text.c',
  'value.c',
)
