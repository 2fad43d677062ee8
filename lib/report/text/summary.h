/* SPDX-License-Identifier: BSD-3-Clause */
/* The readable rendering of a run's result. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* These take a judged result and do not change it. What the result lacks is left out. */
void weir_summary_write(json_t *result, FILE *out);
/* Only the findings, a line each. Returns how many there are. */
size_t weir_summary_write_findings(json_t *result, FILE *out);
/* Only the last lines: the verdict and its reasons. */
void weir_summary_write_verdict(json_t *result, FILE *out);
/* What the links of a live run were, from its `tester`. NULL in virtual time. */
const char *weir_summary_links(const json_t *tester);
