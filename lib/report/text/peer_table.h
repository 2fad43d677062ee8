/* SPDX-License-Identifier: BSD-3-Clause */
/* What the readable summary says of real NICs. */
#pragma once

#include "report/text/columns.h"

#define WEIR_PEER_COLUMNS 5

extern const struct weir_column weir_peer_columns[WEIR_PEER_COLUMNS];

/* A row for each of the result's `peers`, which may be NULL, and their counters that changed. */
int weir_peer_table_write(json_t *peers, FILE *out, struct weir_error *err);
