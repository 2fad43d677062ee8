# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'pause.c',
  'pool.c',
  'port.c',
  'ring.c',
)
