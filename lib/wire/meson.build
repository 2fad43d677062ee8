# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'address.c',
  'icrc.c',
  'lldp.c',
  'mend.c',
  'neighbour.c',
  'payload.c',
  'pfc.c',
  'roce.c',
  'service.c',
  'sflow.c',
)
