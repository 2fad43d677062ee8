# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['collectives', 'layout', 'patterns']
unit_support = files('../host/rig.c')
