# SPDX-License-Identifier: BSD-3-Clause
# The test NIC, a driver for EAL's -d. Its abi.h holds for two releases of DPDK.
vdev_bus = cc.find_library('rte_bus_vdev', required: false)
has_known_abi = dpdk.version().startswith('22.11') or dpdk.version().startswith('24.11')
if get_option('tests').allowed() and vdev_bus.found() and has_known_abi
  shared_module('testnic', 'cable.c', 'counters.c', 'driver.c', 'family.c', 'kernel.c', 'link.c',
                'transmit.c',
                dependencies: [dpdk, vdev_bus, dependency('threads'), dependency('libmnl')])
endif
