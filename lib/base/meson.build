# SPDX-License-Identifier: BSD-3-Clause

# In a header, so that a change rebuilds only the files that include base/built.h.
built = configuration_data()
foreach name, library : optional
  built.set10('WEIR_HAS_' + name, library.found())
endforeach
built.set10('WEIR_FUZZING', with_libfuzzer)

# Where it can be, these are relative to the program, so that an installed tree may be moved.
to_prefix = get_option('prefix')
if not get_option('bindir').startswith('/')
  to_prefix = '.'
  foreach level : get_option('bindir').split('/')
    to_prefix = to_prefix / '..'
  endforeach
endif
data_from_program = to_prefix / data_dir
built.set_quoted('WEIR_DATA_FOLDER', data_from_program + '/')
built.set_quoted('WEIR_MODULE_FOLDER', to_prefix / module_dir + '/')
configure_file(output: 'built.h', configuration: built)

sources += files(
  'digest.c',
  'error.c',
  'event_queue.c',
  'histogram.c',
  'key_units.c',
  'nearest.c',
  'text_file.c',
  'timers.c',
  'units.c',
)
