# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'aggregate.c',
  'outbox.c',
  'reducer.c',
  'trees.c',
)
