# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['capture', 'device', 'eal', 'meeting', 'qps']
unit_support = files('folder.c')
