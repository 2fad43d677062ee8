/* SPDX-License-Identifier: BSD-3-Clause */
/* A timeline of ranks and their collectives, in the JSON trace format that Perfetto opens. */
#pragma once

#include <jansson.h>

#include "workload/workload.h"

/* Once a workload that keeps its spans has stopped. Warns in `result` if any were left out. */
int weir_perfetto_write(const char *path, const struct weir_spec *spec,
			const struct weir_workload *workload, json_t *result,
			struct weir_error *err);
