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

chakra_schema = custom_target(
  'chakra.pb-c.h',
  input: 'chakra.proto',
  output: ['chakra.pb-c.c', 'chakra.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

# A library of its own, since generated code does not pass our warnings.
dependencies += declare_dependency(
  sources: chakra_schema[1],
  link_with: static_library('chakra-schema', chakra_schema, c_args: '-w', dependencies: dependencies),
)
