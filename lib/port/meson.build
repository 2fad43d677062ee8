# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'dcbx.c',
  'exact.c',
  'exact_rules.c',
  'fault.c',
  'impair.c',
  'lldp.c',
  'log.c',
  'macsec.c',
  'neighbours.c',
  'pause.c',
  'pool.c',
  'port.c',
  'qps.c',
  'recorder.c',
  'ring.c',
  'sampler.c',
  'shim.c',
  'tamper.c',
)
sources += files(optional['MACSEC'].found() ? 'gcm.c' : 'gcm_absent.c')
