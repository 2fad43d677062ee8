# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'copy.c',
  'count.c',
  'follow.c',
  'history.c',
  'pairing.c',
  'report.c',
  'sequence.c',
  'sighting.c',
  'tracker.c',
)
