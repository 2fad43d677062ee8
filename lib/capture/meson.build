# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'link.c',
  'reader.c',
  'writer.c',
)
