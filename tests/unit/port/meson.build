# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['fault', 'lldp', 'macsec', 'neighbours', 'pacer', 'pause', 'pool', 'recorder', 'sched']
