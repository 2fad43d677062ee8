# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'detours.c',
  'forward.c',
  'notices.c',
)
