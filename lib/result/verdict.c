/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/verdict.h"

#include <string.h>

#include "result/value.h"

const char *const weir_verdict_names[] = {"pass", "fail", "invalid", "skip", "error"};
const char *const weir_shortfall_names[] = {"load",	      "drops",	   "pause_lapse",
					    "interrupted",    "abandoned", "link_errors",
					    "keepalive_lapse"};

/* Returns `count` if the name is not among the first `count`. */
static unsigned int index_of(const char *name, const char *const *names, unsigned int count)
{
	unsigned int i = 0;

	while (i < count && strcmp(names[i], name) != 0)
		i++;
	return i;
}

enum weir_verdict weir_verdict_of(const json_t *object)
{
	return index_of(weir_result_text(object, "verdict"), weir_verdict_names,
			WEIR_VERDICT_ERROR);
}

enum weir_shortfall weir_shortfall_of(const json_t *entry)
{
	return index_of(weir_result_text(entry, "kind"), weir_shortfall_names, WEIR_SHORTFALLS);
}
