# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'nic.c',
  'nic_injector.c',
  'nic_model.c',
  'nic_reading.c',
  'nic_tester.c',
  'nic_traffic.c',
)
