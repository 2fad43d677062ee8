/* SPDX-License-Identifier: BSD-3-Clause */
/* The lines of the summary that say why a run was slow. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Hot links, pauses' origins, slow flows, uneven routers and events: only those worth a line. */
int weir_findings_write(json_t *result, FILE *out, struct weir_error *err);
