# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'probe.c',
  'probe_lab.c',
  'probe_pfc.c',
  'probe_result.c',
  'probe_summary.c',
)
