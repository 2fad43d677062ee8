# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'buffer_plan.c',
  'changes.c',
  'pairs.c',
  'prefix.c',
  'replay_buffer.c',
)
