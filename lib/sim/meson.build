# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'sim.c',
  'virtual.c',
)
