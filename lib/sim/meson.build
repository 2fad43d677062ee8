# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'partition.c',
  'region.c',
  'sim.c',
  'virtual.c',
  'windows.c',
)
