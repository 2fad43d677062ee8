# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
  'capture', 'device', 'eal', 'kernel_dcb', 'keyring', 'meeting', 'qps', 'series', 'spool',
  'stamps', 'team',
]
