# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['fault', 'neighbours', 'pacer', 'pause', 'pool', 'sched']
