# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'analysis.c',
  'lldp.c',
  'pauses.c',
  'print.c',
  'report.c',
)
