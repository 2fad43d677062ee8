# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'dcqcn.c',
  'dctcp.c',
)
