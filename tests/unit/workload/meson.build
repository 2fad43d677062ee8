# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['patterns']
unit_support = files('../host/rig.c')
