# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'columns.c',
  'judge.c',
  'output.c',
  'port_table.c',
  'summary.c',
  'table.c',
  'value.c',
)
