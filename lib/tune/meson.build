# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'confirm.c',
  'key.c',
  'minimize.c',
  'mlx5.c',
  'model.c',
  'note.c',
  'plan.c',
  'print.c',
  'result.c',
  'search.c',
  'search_models.c',
  'sonic.c',
  'trial.c',
  'tune.c',
)
