# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'aggregator.c',
  'lacp.c',
  'member.c',
)
