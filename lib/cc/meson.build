# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'cc.c',
  'dcqcn.c',
  'dctcp.c',
  'nscc.c',
  'rccc.c',
)
