# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'coverage.c',
  'findings.c',
  'isolate.c',
  'load.c',
  'nic_limits.c',
  'parallel_cases.c',
  'preflight.c',
  'rc_load.c',
  'roles.c',
  'search.c',
  'stall.c',
  'test.c',
  'testbed.c',
  'tester.c',
  'trial.c',
  'trial_state.c',
)
