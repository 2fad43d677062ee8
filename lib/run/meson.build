# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'capture.c',
  'device.c',
  'device_name.c',
  'driver.c',
  'driver_af_packet.c',
  'driver_pcap.c',
  'eal.c',
  'eal_arguments.c',
  'lcores.c',
  'meeting.c',
  'meeting_message.c',
  'meeting_place.c',
  'memory.c',
  'pci.c',
  'system.c',
)
