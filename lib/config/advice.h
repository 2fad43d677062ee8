/* SPDX-License-Identifier: BSD-3-Clause */
/* What to tell someone who misspelt a name. */
#pragma once

#include "base/nearest.h"

/* Set `nearest.word` and zero the rest, offer every name there is, then ask for the text. */
struct weir_advice {
	struct weir_nearest nearest;
	char offered[400]; /* as many of the names as fit */
	char text[512];
};

void weir_advice_offer(struct weir_advice *advice, const char *name);

/* Returns "did you mean X?" for a likely typo, and otherwise the nearest name and a list. */
const char *weir_advice_text(struct weir_advice *advice);
