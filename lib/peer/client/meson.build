# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'agents.c',
  'agents_io.c',
  'agents_thread.c',
)
