# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'junit.c',
  'perfetto.c',
)
