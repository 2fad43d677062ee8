# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'network.c',
  'notice.c',
  'port_captures.c',
  'recording.c',
  'run.c',
  'run_end.c',
  'secure.c',
  'sflow_agent.c',
  'shims.c',
  'watch.c',
  'watch_report.c',
  'watch_saving.c',
)
