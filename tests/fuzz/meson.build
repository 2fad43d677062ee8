# SPDX-License-Identifier: BSD-3-Clause
fuzz_targets = ['bfd', 'capture', 'cm', 'control', 'dut', 'gnmi', 'host', 'http', 'import', 'lab', 'lacp', 'lldp', 'netlink', 'otg', 'perftest', 'profile', 'requests', 'result', 'switch', 'trace', 'vary']
if optional['MACSEC'].found()
  fuzz_targets += ['keys', 'macsec']
endif
if optional['VERBS'].found()
  fuzz_targets += ['handshake', 'peer']
endif
fuzz_sources = {'handshake': ['callers.c', 'fake_nic.c'], 'http': ['callers.c'], 'peer': ['fake_nic.c']}
fuzz_link_args = {
  'handshake': ['-Wl,--wrap=socket,--wrap=bind,--wrap=listen,--wrap=connect,--wrap=poll'],
  'peer': ['-Wl,--wrap=ppoll,--wrap=pthread_create'],
}

fuzz_support = static_library(
  'support_fuzz',
  files('confine.c', 'fuzz.c', 'mend.c', 'rehearse.c', 'scene.c'),
  c_args: source_root,
  dependencies: weir_dep.partial_dependency(compile_args: true, includes: true),
)
confined = ['-Wl,--wrap=fopen64,--wrap=open64,--wrap=mkdir,--wrap=posix_spawn']

# Without libFuzzer, a target is a test of its seeds.
fuzz_mains = {}
foreach name : ['engine', 'replay']
  fuzz_mains += {
    name: static_library(
      name + '_fuzz',
      name + '.c',
      c_args: source_root,
      dependencies: [weir_dep.partial_dependency(compile_args: true, includes: true), cmocka_dep],
    ),
  }
endforeach
foreach name : fuzz_targets
  program = executable(
    'fuzz_' + name,
    'fuzz_@0@.c'.format(name),
    fuzz_sources.get(name, []),
    link_whole: fuzz_mains[with_libfuzzer ? 'engine' : 'replay'],
    link_with: fuzz_support,
    link_args: [confined, fuzz_link_args.get(name, []), with_libfuzzer ? ['-fsanitize=fuzzer'] : []],
    dependencies: [weir_dep, cmocka_dep],
  )
  if not with_libfuzzer
    test('fuzz' / name, program, args: name, suite: 'fuzz', timeout: 300)
  endif
endforeach
