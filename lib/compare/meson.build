# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bands.c',
  'compare.c',
  'compare_metrics.c',
  'pick_nodes.c',
)
