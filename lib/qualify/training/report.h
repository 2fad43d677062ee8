/* SPDX-License-Identifier: BSD-3-Clause */
/* A test's `report`, with the seven parts that the training draft asks for. */
#pragma once

#include "qualify/training/collective.h"

/* Gives the case a report with the device, topology, settings and hosts, and no results yet. */
void weir_training_report_begin(struct weir_case *c);

/* Adds a result, with the keys of `row`, which it takes over. It notes what is an anomaly. */
void weir_training_report_add(struct weir_case *c, const struct weir_benchmark *benchmark,
			      const struct weir_benchmark_result *result, json_t *row);
