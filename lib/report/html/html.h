/* SPDX-License-Identifier: BSD-3-Clause */
/* A result as one web page, which needs no network: docs/reference/report.md. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/*
 * Takes any judged result: of a run, a qualification, a sweep, a comparison or an analysis. What
 * it lacks, be that its `page` of report/data/page_data.h, is left out. No last newline is written.
 */
void weir_result_html(json_t *result, FILE *out);
