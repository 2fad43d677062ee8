# SPDX-License-Identifier: BSD-3-Clause

# Each folder may include only those before it. scripts/check-layers.py reads this list.
layers = [
  'base',
  'wire',
  'flow',
  'capture',
  'spec',
  'port',
  'switch',
  'host',
  'workload',
  'result',
  'check',
  'import',
  'peer',
  'run',
  'qualify',
  'analyze',
  'control',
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
