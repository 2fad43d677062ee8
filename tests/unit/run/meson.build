# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['capture', 'device', 'eal', 'keyring', 'meeting', 'qps', 'team']
unit_support = files('../port/secured.c', '../spec/load.c', 'folder.c')
