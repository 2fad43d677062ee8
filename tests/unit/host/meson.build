# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
  'dcqcn',
  'dctcp',
  'frames',
  'interleaved',
  'recovery',
  'remote',
  'repeat',
  'resolver',
  'selective',
  'shards',
  'transport',
]
unit_support = files('rig.c')
