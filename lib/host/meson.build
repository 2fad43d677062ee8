# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'flow_ends.c',
  'host.c',
  'inspect.c',
  'path.c',
  'receive.c',
  'repeat.c',
  'replay.c',
  'replay_sink.c',
  'resolver.c',
  'shards.c',
  'steady.c',
  'storm.c',
  'stream.c',
  'trace.c',
  'train.c',
  'transmit.c',
)
