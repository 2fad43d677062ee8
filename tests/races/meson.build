# SPDX-License-Identifier: BSD-3-Clause
# weir for ThreadSanitizer, which scripts/races.sh runs.
executable(
  'weir',
  'edges.c',
  objects: weir.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=rte_eal_remote_launch,--wrap=rte_eal_mp_wait_lcore',
  dependencies: weir_dep,
  build_by_default: get_option('b_sanitize') == 'thread',
)
