# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'address_pool.c',
  'bgp.c',
  'buffer_plan.c',
  'credit_plan.c',
  'direct.c',
  'frame_priority.c',
  'pairs.c',
  'prefix.c',
  'profile.c',
  'replay_buffer.c',
  'round_trip.c',
)
