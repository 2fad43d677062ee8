# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['escape', 'name_list', 'table']
