# SPDX-License-Identifier: BSD-3-Clause
app_sources = files(
  'analyze.c',
  'check.c',
  'compare.c',
  'console.c',
  'ctl.c',
  'ctl_jobs.c',
  'driver.c',
  'gen.c',
  'import.c',
  'list.c',
  'main.c',
  'notify.c',
  'option_table.c',
  'options.c',
  'out_of_memory.c',
  'outputs.c',
  'peer.c',
  'probe.c',
  'qualify.c',
  'run.c',
  'serve.c',
  'shared_options.c',
  'shipped.c',
  'sim.c',
  'stale_outputs.c',
  'stop.c',
  'sweep.c',
  'sweep_point.c',
  'switch.c',
  'terminal.c',
  'top.c',
  'tune.c',
  'tune_run.c',
)

# MPI is a module that only a launcher makes weir load, so other runs neither need it nor wait for it.
modules = []
if optional['MPI'].found()
  modules += shared_module(
    'weir-mpi',
    mpi_module_sources,
    name_prefix: '',
    include_directories: includes,
    dependencies: optional['MPI'],
    install: true,
    install_dir: module_dir,
  )
endif

weir = executable(
  'weir',
  app_sources,
  dependencies: weir_dep,
  link_depends: modules,
  install: true,
)
