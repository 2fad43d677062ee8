# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'read_uet.c',
)
