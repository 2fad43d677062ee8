# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'graph.c',
  'job.c',
  'messages.c',
  'report.c',
  'workload.c',
)
