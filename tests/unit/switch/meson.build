# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['bridge', 'buffer', 'ecn', 'ingress', 'pfc', 'queues', 'stress', 'watchdog', 'workers']
unit_support = files('../spec/load.c', 'rig.c')
