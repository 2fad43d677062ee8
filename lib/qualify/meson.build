# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bench.c',
  'catalogue.c',
  'ecn.c',
  'ecn_curve.c',
  'ecn_fit.c',
  'ecn_rounds.c',
  'pfc_obey.c',
  'preflight.c',
  'qos.c',
  'qos_map.c',
  'qos_shares.c',
  'qualify.c',
  'summary.c',
  'test.c',
  'trial.c',
  'trial_state.c',
)
