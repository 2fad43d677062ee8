# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'qps.c',
  'recorder.c',
  'sampler.c',
)
