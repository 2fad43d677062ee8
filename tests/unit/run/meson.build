# SPDX-License-Identifier: BSD-3-Clause
unit_tests = [
]
unit_support = files('../port/secured.c', '../spec/load.c', 'folder.c')
