/* SPDX-License-Identifier: BSD-3-Clause */
/* What is worth saying of a run, in sentences. The terminal, the page and JUnit all show this list.
 */
#pragma once

#include <jansson.h>

/*
 * A new array of objects, each with a `topic` such as "Hottest" and a `text`. They tell of causes,
 * hot links, the origins of pauses, slow flows, uneven routers, warnings and so on. The result may
 * be of any kind or age: what it lacks gives no finding.
 */
json_t *weir_findings(json_t *result);
