# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'read_channels.c',
  'read_direct.c',
)
