# SPDX-License-Identifier: BSD-3-Clause
app_sources = files(
  'analyze.c',
  'check.c',
  'compare.c',
  'console.c',
  'ctl.c',
  'driver.c',
  'gen.c',
  'main.c',
  'options.c',
  'outputs.c',
  'peer.c',
  'qualify.c',
    'run.c',
  'sim.c',
  'stop.c',
  'sweep.c',
  'switch.c',
  'terminal.c',
  'top.c',
)

weir = executable('weir', app_sources, dependencies: weir_dep, install: true)
