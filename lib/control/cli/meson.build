# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'client.c',
  'rows.c',
  'screen.c',
  'views.c',
  'writers.c',
)
