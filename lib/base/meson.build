# SPDX-License-Identifier: BSD-3-Clause

# In a header, so that a change rebuilds only the files that include base/built.h.
built = configuration_data()
foreach name, library : optional
  built.set10('WEIR_HAS_' + name, library.found())
endforeach
configure_file(output: 'built.h', configuration: built)

sources += files(
  'error.c',
  'histogram.c',
  'nearest.c',
  'timers.c',
  'units.c',
)
