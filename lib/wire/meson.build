# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'address.c',
  'bfd.c',
  'credit.c',
  'fixup.c',
  'icrc.c',
  'lacp.c',
  'lldp.c',
  'mad.c',
  'neighbour.c',
  'payload.c',
  'pfc.c',
  'reduction.c',
  'roce.c',
  'service.c',
  'sflow.c',
  'uet.c',
)
