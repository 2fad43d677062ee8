# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
  'dcqcn',
  'dctcp',
  'frames',
  'hpcc',
  'interleaved',
  'recovery',
  'remote',
  'repeat',
  'resolver',
  'selective',
  'shards',
  'timely',
  'transport',
]
unit_support = files('rig.c')
