# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'dcbx.c',
  'lldp.c',
)
