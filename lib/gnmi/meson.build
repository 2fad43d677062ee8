# SPDX-License-Identifier: BSD-3-Clause
schemas += custom_target('gnmi.pb-c.h', input: 'gnmi.proto', kwargs: protoc_c)
