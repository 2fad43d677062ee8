# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'admission.c',
  'bridge.c',
  'egress.c',
  'exchange.c',
  'ingress.c',
  'inspect.c',
  'lease.c',
  'mac_table.c',
  'switch.c',
  'watchdog.c',
)
