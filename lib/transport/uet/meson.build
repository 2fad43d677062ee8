# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'credits.c',
  'endpoint.c',
  'entropy.c',
  'recovery.c',
  'send.c',
  'target.c',
  'transport.c',
)
