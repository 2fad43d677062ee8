/* SPDX-License-Identifier: BSD-3-Clause */
/* Gathers what a test found at each port into the test's entry in the result. */
#pragma once

#include "qualify/harness/coverage.h"

/* The test's outcome for this priority: the highest of its ports' outcomes. */
enum weir_outcome weir_findings_outcome(const struct weir_coverage *coverage);
/* Its word as a verdict: "pass", "fail", "invalid" or "skip". */
const char *weir_outcome_name(enum weir_outcome outcome);

/*
 * A new object with the figures of the first port that has the highest outcome, and every port's
 * under `by_port`.
 */
json_t *weir_findings_figures(const struct weir_coverage *coverage);

/* Adds to the entry's `reasons` and `notes`. A sentence that several ports share appears once. */
void weir_findings_explain(const struct weir_coverage *coverage, json_t *entry);

/* Moves the lists of ports that a test of a fabric has made, adding them to the entry's. */
void weir_findings_move_ports(json_t *figures, json_t *entry);

/* Sets the entry's `ports`, `failed_ports` and `skipped_ports`, from each port's outcome. */
void weir_findings_list_ports(const struct weir_tester_setup *tester, const struct weir_test *test,
			      const enum weir_outcome *outcomes, json_t *entry);
