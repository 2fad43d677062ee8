/* SPDX-License-Identifier: BSD-3-Clause */
/* The summary's table of ports. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Lists the busy ports of a result's `nodes`; of too many, those that were most in trouble. */
int weir_port_table_write(json_t *nodes, FILE *out, struct weir_error *err);
