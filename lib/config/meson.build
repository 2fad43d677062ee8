# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'advice.c',
  'keys.c',
  'override.c',
  'scan.c',
  'secrets.c',
  'setting.c',
  'syntax.c',
  'value.c',
  'value_list.c',
  'wildcards.c',
)
