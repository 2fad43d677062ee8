# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'fields.c',
  'log.c',
  'series.c',
  'series_parts.c',
  'snapshot.c',
)
