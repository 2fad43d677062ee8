/* SPDX-License-Identifier: BSD-3-Clause */
/* Gathers what a test found at each port into the test's entry in the result. */
#pragma once

#include "qualify/harness/coverage.h"

/* That of the test for this priority: the highest of its ports'. */
enum weir_outcome weir_findings_outcome(const struct weir_coverage *coverage);
/* As a verdict in a result. */
const char *weir_outcome_name(enum weir_outcome outcome);

/*
 * The figures of the first port that failed, or else of the first that passed, and those of every
 * port under `by_port`. NULL without memory.
 */
json_t *weir_findings_figures(const struct weir_coverage *coverage);

/* Adds to the entry's `reasons` and `notes`. A sentence that several ports share appears once. */
void weir_findings_explain(const struct weir_coverage *coverage, json_t *entry);

/* Sets the entry's `ports`, `failed_ports` and `skipped_ports`, from each port's outcome. */
void weir_findings_list_ports(const struct weir_bench *bench, const struct weir_test *test,
			      const enum weir_outcome *outcomes, json_t *entry);
