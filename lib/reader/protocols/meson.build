# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'read_bfd.c',
  'read_bgp.c',
  'read_lacp.c',
  'read_bond.c',
  'read_credits.c',
  'read_lags.c',
  'read_telemetry.c',
  'read_vxlan.c',
)
