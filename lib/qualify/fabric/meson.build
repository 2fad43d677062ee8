# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'balance.c',
  'bfd.c',
  'blame.c',
  'congestion.c',
  'failover.c',
  'fill.c',
  'link_command.c',
  'marking.c',
  'members.c',
  'paths.c',
  'pauses.c',
  'table.c',
  'tenants.c',
  'traceroute.c',
  'traffic.c',
)
