# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'collective.c',
  'report.c',
  'training.c',
)
