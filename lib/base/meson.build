# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'error.c',
  'histogram.c',
  'nearest.c',
  'timers.c',
  'units.c',
)
