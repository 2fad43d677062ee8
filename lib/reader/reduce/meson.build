# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'plan_trees.c',
  'tree_search.c',
)
