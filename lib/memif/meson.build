# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'session.c',
  'session_files.c',
  'session_message.c',
  'session_sockets.c',
  'session_switch.c',
)
