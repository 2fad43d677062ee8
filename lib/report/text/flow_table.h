/* SPDX-License-Identifier: BSD-3-Clause */
/* Tracked flows for a terminal. */
#pragma once

#include <jansson.h>

#include "text/lazy_rows.h"
#include "text/table.h"

/* `flows` is an array of weir_flows_json(). Flows that have a "node" and a "port" show them. */
void weir_flow_table_write(const json_t *flows, FILE *out);
void weir_flow_table_write_rows(const struct weir_lazy_rows *flows, FILE *out);

/* Zero is left blank, so that a table has only the columns in which something happened. */
void weir_table_add_nonzero(struct weir_table *table, const json_t *object, const char *key);
