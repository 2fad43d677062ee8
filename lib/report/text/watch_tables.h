/* SPDX-License-Identifier: BSD-3-Clause */
/* What a lab's `watch` has found, for a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Writes nothing for a run that was not watched. */
int weir_watch_tables_write(json_t *result, FILE *out, struct weir_error *err);
