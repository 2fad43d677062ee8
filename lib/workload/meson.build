# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'connect.c',
  'graph.c',
  'job.c',
  'messages.c',
  'report.c',
  'timeline.c',
  'workload.c',
)
