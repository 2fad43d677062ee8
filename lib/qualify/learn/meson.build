# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'buffer.c',
  'classes.c',
  'ecn.c',
  'figures.c',
  'lab_text.c',
  'learner.c',
  'links.c',
  'lossless.c',
  'lossy.c',
  'naming.c',
  'queueing.c',
  'scheduler.c',
  'trimming.c',
  'twin.c',
  'watchdog.c',
)
