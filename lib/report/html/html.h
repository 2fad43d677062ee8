/* SPDX-License-Identifier: BSD-3-Clause */
/* A result as one web page, which needs no network and no script: docs/reference/results.md. */
#pragma once

#include <jansson.h>

/*
 * Takes any judged result: of a run, a qualification, a sweep, a comparison or an analysis. What
 * it lacks is left out. Returns text to free(), without a last newline, or NULL without memory.
 */
char *weir_result_html(json_t *result);
