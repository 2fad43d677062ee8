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
    # Prefetching for a write. A processor that is too old for it takes it as a no-op.
    '-mprfchw',
  ),
  language: 'c',
)

# WEIR_DEBUG_ASSERT is on under a sanitizer, and in builds for tests that are not optimised for
# speed. The shipped build has tests too, but is what the benchmarks measure.
if get_option('b_sanitize') != 'none' or (
  get_option('tests').enabled() and get_option('optimization') in ['0', 'g', '1']
)
  add_project_arguments('-DWEIR_DEBUG_ASSERTS', language: 'c')
endif

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')

# DPDK's headers include every x86 intrinsic, which is most of the time that a file takes to
# compile. Where they need only SSE, leave the rest to the files that ask for <immintrin.h>.
# After 22.11 they need more: rte_rdtsc() would call an undeclared function, and in silence.
sse_only = ['-D_X86INTRIN_H_INCLUDED', '-D__X86INTRIN_H', '-includenmmintrin.h']
if dpdk.version().version_compare('< 23') and cc.compiles(
  '#include <rte_ethdev.h>',
  args: ['-D_GNU_SOURCE', '-Werror=implicit-function-declaration', sse_only],
  dependencies: dpdk,
  name: 'DPDK with SSE intrinsics only',
)
  add_project_arguments(sse_only, language: 'c')
endif

dependencies = [
  dpdk,
  dependency('glib-2.0', include_type: 'system'),
  dependency('jansson', include_type: 'system'),
  dependency('libconfig', include_type: 'system'),
  dependency('libcrypto', include_type: 'system'),
  # Only its header: lib/os/curl.c loads it on demand.
  dependency('libcurl', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('libevent', include_type: 'system'),
  dependency('libevent_openssl', include_type: 'system'),
  dependency('libisal', include_type: 'system'),
  dependency('libmnl', include_type: 'system'),
  dependency('libnghttp2', include_type: 'system'),
  dependency('libpcap', include_type: 'system'),
  dependency('libprotobuf-c', include_type: 'system'),
  dependency('libssl', include_type: 'system'),
  dependency('nlopt', include_type: 'system'),
  dependency('threads'),
  dependency('zlib', include_type: 'system'),
  cc.find_library('m'),
]

optional = {
  'MACSEC': cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h', required: get_option('macsec')),
  'VERBS': dependency('libibverbs', include_type: 'system', required: get_option('verbs')),
  'MPI': dependency('mpi-c', include_type: 'system', required: get_option('mpi')),
}

# As scripts/fuzz.sh builds it.
with_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')

data_dir = get_option('datadir') / 'weir'
module_dir = get_option('libdir') / 'weir'

subdir('lib')
subdir('app')
subdir('packaging')
subdir('tests')
