# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'curl.c',
  'event_loop.c',
  'growing_file.c',
  'memory.c',
  'output.c',
  'secret.c',
  'paged_file.c',
  'shell.c',
  'spool.c',
  'system.c',
  'tcp_socket.c',
  'thread_pool.c',
  'unix_socket.c',
)
