# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'clock_match.c',
  'comm.c',
  'comm_clock.c',
  'comm_result.c',
  'comm_run.c',
  'comm_setup.c',
  'comm_tasks.c',
  'division.c',
  'launcher.c',
)

mpi_module_sources = files('module.c')
