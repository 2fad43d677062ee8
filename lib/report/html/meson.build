# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'html.c',
  'html_compare.c',
  'html_plots.c',
  'html_style.c',
  'html_sweep.c',
  'html_tables.c',
  'html_tests.c',
  'html_text.c',
  'plot.c',
)
