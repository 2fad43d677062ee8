# SPDX-License-Identifier: BSD-3-Clause
executable('dump-tables', 'dump_tables.c', dependencies: weir_dep,
           build_by_default: get_option('tests').allowed())
