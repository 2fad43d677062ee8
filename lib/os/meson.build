# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'event_loop.c',
  'growing_file.c',
  'memory.c',
  'output.c',
  'shell.c',
  'spool.c',
  'system.c',
  'thread_pool.c',
  'unix_socket.c',
)
