# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'chunks.c',
  'rank.c',
)
