# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'failover.c',
  'meter.c',
  'qp.c',
  'remote.c',
  'requester.c',
  'responder.c',
  'selective.c',
  'send.c',
  'transport.c',
)
