# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'count.c',
  'follow.c',
  'pairing.c',
  'sequence.c',
  'tracker.c',
)
