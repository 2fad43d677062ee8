# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'columns.c',
  'compare_print.c',
  'flow_table.c',
  'lldp_print.c',
  'nccl_table.c',
  'run_tables.c',
  'summary.c',
  'sweep_print.c',
  'uet_figures.c',
)
