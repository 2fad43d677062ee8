/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands do with a lab and a profile, short of opening anything that those name. */
#pragma once

#include "engine/options.h"
#include "fuzz.h"
#include "reader/loader.h"

/*
 * Loads and describes them. Unless they are large it also simulates their first moments, and
 * renders the result. Returns whether they were accepted.
 */
bool rehearse(const struct weir_spec_source *source);

/* For seeds: a whole simulation's judged result. `capture` may be NULL. */
json_t *simulate(const char *lab, const char *profile, const struct weir_capture_request *capture);
