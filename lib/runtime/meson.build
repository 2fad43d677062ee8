# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'added_run.c',
  'jobs.c',
  'peaks.c',
  'runtime.c',
)
