/* SPDX-License-Identifier: BSD-3-Clause */
/* What the readable summary says of real NICs. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* A row for each of the result's `peers`, which may be NULL, and their counters that changed. */
int weir_peer_table_write(json_t *peers, FILE *out, struct weir_error *err);
