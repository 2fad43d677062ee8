# SPDX-License-Identifier: BSD-3-Clause
cmocka_dep = dependency('cmocka', include_type: 'system', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

# Each folder tests the folder of lib/ with its name, and lists its programs in `unit_tests`.
foreach layer : layers
  unit_tests = []
  unit_support = []
  subdir(layer)
  foreach name : unit_tests
    program = executable(
      'test_@0@_@1@'.format(layer, name),
      [layer / 'test_@0@.c'.format(name), unit_support],
      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      dependencies: [weir_dep, cmocka_dep],
    )
    test(layer / name, program, suite: layer, timeout: 300)
  endforeach
endforeach
