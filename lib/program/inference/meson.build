# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'decode.c',
  'inference.c',
  'prefill.c',
  'steps.c',
)
