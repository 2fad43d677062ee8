# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bridging.c',
  'decapsulate.c',
  'encapsulate.c',
)
