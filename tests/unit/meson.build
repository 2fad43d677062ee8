# SPDX-License-Identifier: BSD-3-Clause
cmocka_dep = dependency('cmocka', include_type: 'system', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

source_root = '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())

# Each folder tests the folder of lib/ with its name. It lists its programs in `unit_tests`, and the
# files that they share in `unit_support`.
foreach layer : layers
  unit_tests = []
  unit_support = []
  subdir(layer)
  support = unit_support.length() == 0 ? [] : static_library(
    'support_' + layer,
    unit_support,
    c_args: source_root,
    dependencies: [weir_dep.partial_dependency(compile_args: true, includes: true), cmocka_dep],
  )
  foreach name : unit_tests
    program = executable(
      'test_@0@_@1@'.format(layer, name),
      layer / 'test_@0@.c'.format(name),
      c_args: source_root,
      link_with: support,
      dependencies: [weir_dep, cmocka_dep],
    )
    test(layer / name, program, suite: layer, timeout: 300)
  endforeach
endforeach
