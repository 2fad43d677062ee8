# SPDX-License-Identifier: BSD-3-Clause
app_sources = files(
  'analyze.c',
  'main.c',
  'options.c',
)

weir = executable('weir', app_sources, dependencies: weir_dep, install: true)
