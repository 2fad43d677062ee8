# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'cable.c',
  'credit.c',
  'fault.c',
  'keepalive.c',
  'liveness.c',
  'log.c',
  'neighbours.c',
  'pause.c',
  'pipeline.c',
  'pool.c',
  'pool_heap.c',
  'port.c',
  'ring.c',
  'shards.c',
  'shim.c',
  'wire_lease.c',
)
