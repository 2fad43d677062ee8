# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bench.c',
  'catalogue.c',
  'pfc_obey.c',
  'preflight.c',
  'qualify.c',
  'summary.c',
  'test.c',
  'trial.c',
  'trial_state.c',
)
