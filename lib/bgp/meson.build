# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'bgp.c',
  'devices.c',
  'folder.c',
  'frr_config.c',
  'learned.c',
  'relay.c',
  'report.c',
  'session.c',
  'speaker.c',
  'vty.c',
)
