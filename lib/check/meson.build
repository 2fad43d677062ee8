# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bisection.c',
  'channels.c',
  'credits.c',
  'dependencies.c',
  'description.c',
  'dot.c',
  'interfaces.c',
  'lossless.c',
  'print.c',
  'tiers.c',
  'trace.c',
  'trimming.c',
  'warnings.c',
)
