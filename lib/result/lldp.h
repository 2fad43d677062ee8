/* SPDX-License-Identifier: BSD-3-Clause */
/* LLDP and DCBX as JSON, and as tables. What a neighbour sent may be any bytes, and stays text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "port/lldp/lldp.h"

json_t *weir_lldpdu_json(const struct weir_lldpdu *pdu);
/* A port's `lldp` in a result. */
json_t *weir_lldp_status_json(const struct weir_lldp_status *status);

/* A table for a terminal, of a list of what weir_lldpdu_json() gives, each with its `frames`. */
void weir_lldp_write_senders(const json_t *senders, FILE *out);
