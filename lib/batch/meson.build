# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'batch.c',
  'child_run.c',
  'follower.c',
  'task.c',
)
