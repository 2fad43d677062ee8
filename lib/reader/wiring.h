/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab without its switches' settings: what someone knows who has only cabled them. */
#pragma once

#include "spec/spec.h"

/*
 * Returns new settings of a lab. They have all of the hosts' keys but `classes` and `dcbx`. Of a
 * switch they have only the ports, links, speeds, VLANs, addresses and routes.
 */
json_t *weir_spec_wiring(const struct weir_spec *spec);
