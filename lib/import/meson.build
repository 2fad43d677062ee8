# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'nccl.c',
  'nccl_log.c',
  'sonic.c',
  'sonic_buffer.c',
  'sonic_classes.c',
  'sonic_db.c',
  'sonic_forwarding.c',
  'sonic_lossless.c',
  'sonic_port_classes.c',
  'sonic_ports.c',
  'sonic_wiring.c',
  'sonic_write.c',
  'text.c',
)
