# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bench.c',
  'blame.c',
  'coverage.c',
  'findings.c',
  'hidden.c',
  'load.c',
  'parallel_cases.c',
  'preflight.c',
  'rc_load.c',
  'roles.c',
  'search.c',
  'stall.c',
  'test.c',
  'testbed.c',
  'trial.c',
  'trial_state.c',
)
