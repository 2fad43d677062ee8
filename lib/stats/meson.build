# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'log.c',
  'series.c',
  'series_parts.c',
)
