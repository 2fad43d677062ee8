# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['collectives', 'patterns']
unit_support = files('../host/rig.c', '../spec/load.c')
