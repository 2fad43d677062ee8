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
  'reader',
  'reader/data',
  'reader/stream',
  'port',
  'port/impair',
  'port/lldp',
  'port/macsec',
  'port/monitor',
  'switch/tables',
  'switch',
  'host',
  'cm',
  'transport',
  'transport/rc',
  'workload',
  'stats',
  'gnmi/server',
  'result',
  'compare',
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
  'engine',
  'peer/client',
  'perftest',
  'sim',
  'mpi',
  'live',
  'runtime',
  'qualify/harness',
  'qualify/switch',
  'qualify/nic',
  'qualify',
  'qualify/probe',
  'survey',
  'analyze',
  'control',
  'control/cli',
  'otg',
]

sources = []
foreach layer : layers
  subdir(layer)
endforeach

dependencies += [optional['MACSEC'], optional['VERBS'], cc.find_library('dl', required: false)]
includes = include_directories('.')
weir_dep = declare_dependency(
  link_with: static_library('weir', sources, include_directories: includes, dependencies: dependencies),
  include_directories: includes,
  dependencies: dependencies,
)
