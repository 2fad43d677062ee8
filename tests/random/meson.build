# SPDX-License-Identifier: BSD-3-Clause
if not get_option('tests').allowed()
  subdir_done()
endif

# The workers' own code, with a clock that the test winds.
wound_worker = static_library(
  'wound_worker',
  meson.project_source_root() / 'lib/live/worker.c',
  c_args: ['-include', meson.current_source_dir() / 'wound_clock.h'],
  dependencies: weir_dep.partial_dependency(compile_args: true, includes: true),
)

simulate = executable(
  'simulate',
  'draw.c',
  'draw_deployed.c',
  'draw_direct.c',
  'draw_lab.c',
  'draw_models.c',
  'draw_profile.c',
  'draw_reduction.c',
  'invariants.c',
  'least_time.c',
  'main.c',
  'run_polled.c',
  'run_virtual.c',
  'witness.c',
  'witness_uet.c',
  'witness_reduction.c',
  link_whole: wound_worker,
  dependencies: weir_dep,
)
test('random', simulate, args: ['--seed', '1', '--count', '100'], suite: 'random', timeout: 600)
