# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'exact.c',
  'exact_rules.c',
  'impair.c',
  'mangle.c',
)
