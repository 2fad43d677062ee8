# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'program.c',
  'training_groups.c',
  'training_step.c',
  'training_times.c',
)
