# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['buffer_plan', 'lab', 'profile', 'shipped', 'syntax']
unit_support = files('load.c')
