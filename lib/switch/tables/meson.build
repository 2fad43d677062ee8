# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'adjacency.c',
  'fib.c',
  'mac_table.c',
  'route_table.c',
  'tunnel.c',
)
