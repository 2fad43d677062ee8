# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'direct_routes.c',
  'lags.c',
  'overlay.c',
  'reach.c',
  'route_graph.c',
  'route_table.c',
  'routes.c',
  'segments.c',
)
