/* SPDX-License-Identifier: BSD-3-Clause */
/* A result as JUnit XML, for CI servers. docs/reference/automation.md lists the cases. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/*
 * Takes any judged result: of a run, a qualification, a sweep, a comparison or an analysis. It is
 * not changed. No last newline is written.
 */
void weir_result_junit(json_t *result, FILE *out);
