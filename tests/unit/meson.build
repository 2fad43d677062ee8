# SPDX-License-Identifier: BSD-3-Clause
cmocka_dep = dependency('cmocka', include_type: 'system', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

source_root = '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())
unit_dep = declare_dependency(
  compile_args: source_root,
  include_directories: '.',
  dependencies: cmocka_dep,
)
support_deps = [weir_dep.partial_dependency(compile_args: true, includes: true), unit_dep]
shared_support = static_library(
  'support',
  'support/folder.c',
  'support/load.c',
  'support/secured.c',
  dependencies: support_deps,
)

# Each folder tests the folder of lib/ with its name. It lists its programs in `unit_tests`, and the
# files that only they share in `unit_support`.
foreach layer : layers
  if not import('fs').exists(layer / 'meson.build')
    continue
  endif
  unit_tests = []
  unit_support = []
  subdir(layer)
  prefix = layer.underscorify()
  own_support = []
  if unit_support.length() > 0
    own_support = static_library('support_' + prefix, unit_support, dependencies: support_deps)
  endif
  foreach name : unit_tests
    program = executable(
      'test_@0@_@1@'.format(prefix, name),
      layer / 'test_@0@.c'.format(name),
      link_with: [own_support, shared_support],
      dependencies: [weir_dep, unit_dep],
    )
    test(layer / name, program, suite: prefix, timeout: 300)
  endforeach
endforeach
