# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['memory', 'output', 'spool', 'thread_pool']
