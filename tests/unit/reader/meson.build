# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
  'changes',
  'classes',
  'fabric',
  'lab',
  'loader',
  'profile',
  'router',
  'shipped',
  'workloads',
]
