# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'aicb.c',
  'builder.c',
  'chakra_file.c',
  'chakra_groups.c',
  'chakra_order.c',
  'check_calls.c',
  'csv.c',
  'read_aicb_csv.c',
  'read_aicb_text.c',
  'read_chakra.c',
  'read_inference.c',
  'read_trace.c',
  'requests.c',
)

schemas += custom_target('chakra.pb-c.h', input: 'chakra.proto', kwargs: protoc_c)
