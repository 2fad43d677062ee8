# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['fault', 'neighbours', 'pacer', 'pause', 'pool', 'sched']
unit_support = files('../spec/load.c')
