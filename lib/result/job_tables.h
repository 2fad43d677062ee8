/* SPDX-License-Identifier: BSD-3-Clause */
/* The jobs of a result, for a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Writes their tables, and each sweep in the columns of nccl-tests. */
int weir_job_tables_write(json_t *jobs, FILE *out, struct weir_error *err);
