# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'catalogue.c',
  'qualify.c',
  'summary.c',
)
