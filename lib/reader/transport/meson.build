# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'read_transport.c',
  'read_uet.c',
)
