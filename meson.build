# SPDX-License-Identifier: BSD-3-Clause
project(
  'weir',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=gnu11',
    'buildtype=debugoptimized',
    'optimization=3',
    'warning_level=2',
    'werror=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wcast-qual',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-declarations',
    '-Wmissing-prototypes',
    '-Wold-style-definition',
    '-Wpointer-arith',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    # Headers are read in place from frames, as everywhere in DPDK.
    '-fno-strict-aliasing',
  ),
  language: 'c',
)

dependencies = [
  dependency('libdpdk', version: '>= 22.11', include_type: 'system'),
  dependency('jansson', include_type: 'system'),
  dependency('libconfig', include_type: 'system'),
  dependency('libisal', include_type: 'system'),
  dependency('libpcap', include_type: 'system'),
  dependency('threads'),
  cc.find_library('m'),
]

subdir('lib')
subdir('app')
subdir('tests')
