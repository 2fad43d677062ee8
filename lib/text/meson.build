# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'json_text.c',
  'name_list.c',
  'table.c',
)
