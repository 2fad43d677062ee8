# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'output.c',
  'table.c',
)
