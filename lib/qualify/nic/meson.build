# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'nic.c',
  'nic_bench.c',
  'nic_model.c',
  'nic_reading.c',
  'nic_traffic.c',
  'nic_trap.c',
)
