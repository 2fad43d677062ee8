# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['formats', 'icrc', 'lldp', 'mad', 'parse', 'uet']
