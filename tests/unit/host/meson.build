# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['dcqcn', 'frames', 'recovery', 'resolver', 'transport']
unit_support = files('rig.c')
