# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['name_list', 'table']
