# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
  'capture', 'device', 'eal', 'kernel_dcb', 'keyring', 'meeting', 'qps', 'series', 'spool',
  'stamps', 'team',
]
unit_support = files('../port/secured.c', '../spec/load.c', 'folder.c')
