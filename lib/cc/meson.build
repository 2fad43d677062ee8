# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'cc.c',
  'dcqcn.c',
  'dctcp.c',
  'hpcc.c',
  'nscc.c',
  'rccc.c',
  'timely.c',
)
