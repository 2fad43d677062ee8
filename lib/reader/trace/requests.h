/* SPDX-License-Identifier: BSD-3-Clause */
/* Traces of an inference service's requests: Azure's CSV, and Mooncake's lines of JSON. */
#pragma once

#include "program/inference/inference.h"
#include "reader/data/lines.h"

#define WEIR_MAX_REQUESTS 10000000
#define WEIR_MAX_REQUEST_TOKENS (1 << 24)

/*
 * Gives the plan the file's first `most` requests, which begin at time 0, with their times divided
 * by `speedup`. The plan's `requests` must be freed even if this fails.
 */
int weir_read_requests(struct weir_lines *lines, uint32_t most, double speedup,
		       struct weir_inference_plan *plan);
