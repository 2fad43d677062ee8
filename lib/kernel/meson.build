# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'devices.c',
  'listener.c',
  'netns.c',
  'tables.c',
)
