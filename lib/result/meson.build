# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'collect.c',
  'collect_jobs.c',
  'collect_nodes.c',
  'collector.c',
  'columns.c',
  'description.c',
  'judge.c',
  'output.c',
  'port_table.c',
  'summary.c',
  'table.c',
  'value.c',
)
