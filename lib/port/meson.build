# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'fault.c',
  'impair.c',
  'log.c',
  'neighbours.c',
  'pause.c',
  'pool.c',
  'port.c',
  'ring.c',
  'shim.c',
  'tamper.c',
)
