# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'columns.c',
  'compare_print.c',
  'findings.c',
  'flow_table.c',
  'job_tables.c',
  'lldp_print.c',
  'peer_table.c',
  'port_table.c',
  'summary.c',
  'sweep_print.c',
  'watch_tables.c',
)
