# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['classes', 'fabric', 'lab', 'profile', 'router', 'shipped', 'workloads']
