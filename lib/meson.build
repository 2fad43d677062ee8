# SPDX-License-Identifier: BSD-3-Clause

# Each folder may include only those before it. scripts/check-layers.py reads this list.
layers = [
  'base',
  'text',
  'os',
  'tls',
  'grpc',
  'gnmi',
  'wire',
  'flow',
  'capture',
  'config',
  'cc',
  'spec',
  'routing',
  'program',
  'program/inference',
  'program/trace',
  'reader',
  'reader/data',
  'reader/protocols',
  'reader/direct',
  'reader/stream',
  'reader/program',
  'reader/trace',
  'reader/reduce',
  'reader/transport',
  'port',
  'port/bfd',
  'port/impair',
  'port/lacp',
  'port/lldp',
  'port/macsec',
  'port/monitor',
  'port/punt',
  'switch/tables',
  'switch',
  'switch/direct',
  'switch/vxlan',
  'rib',
  'host',
  'switch/reduce',
  'cm',
  'transport',
  'transport/rc',
  'transport/reduce',
  'transport/uet',
  'workload',
  'workload/program',
  'stats',
  'gnmi/server',
  'result',
  'compare',
  'report/data',
  'report/text',
  'report/html',
  'report',
  'check',
  'import',
  'peer',
  'dut',
  'hooks',
  'machine',
  'ethdev',
  'memif',
  'kernel',
  'bgp',
  'engine',
  'peer/client',
  'perftest',
  'sim',
  'mpi',
  'batch',
  'tune',
  'live',
  'runtime',
  'qualify/harness',
  'qualify/switch',
  'qualify/fabric',
  'qualify/training',
  'qualify/nic',
  'qualify/learn',
  'qualify',
  'qualify/probe',
  'survey',
  'analyze',
  'control',
  'control/cli',
  'otg',
]

protoc_c = {
  'output': ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  'command': [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
}

sources = []
schemas = []
foreach layer : layers
  subdir(layer)
endforeach

# What protoc-c generates is a library of its own, since it does not pass our warnings.
dependencies += declare_dependency(link_with: static_library('schemas', schemas, c_args: '-w', dependencies: dependencies))
foreach schema : schemas
  dependencies += declare_dependency(sources: schema[1])
endforeach
alias_target('schema-headers', schemas)

dependencies += [optional['MACSEC'], optional['VERBS'], cc.find_library('dl', required: false)]
includes = include_directories('.')
weir_dep = declare_dependency(
  link_with: static_library('weir', sources, include_directories: includes, dependencies: dependencies),
  include_directories: includes,
  dependencies: dependencies,
)
