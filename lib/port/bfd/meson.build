# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bfd.c',
  'session.c',
)
