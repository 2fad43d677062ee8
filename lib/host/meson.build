# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'dcqcn.c',
  'dctcp.c',
  'foreign.c',
  'host.c',
  'path.c',
  'qp.c',
  'receive.c',
  'requester.c',
  'resolver.c',
  'responder.c',
  'selective.c',
  'storm.c',
  'stream.c',
  'trace.c',
  'transmit.c',
)
