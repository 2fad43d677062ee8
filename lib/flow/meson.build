# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'copy.c',
  'count.c',
  'history.c',
  'observed.c',
  'pairing.c',
  'pdc.c',
  'psn.c',
  'report.c',
  'sequence.c',
  'tracker.c',
)
