# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'escape.c',
  'json_text.c',
  'name_list.c',
  'table.c',
)
