/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a key that was set has no effect, because a node or a port has that key itself. */
#pragma once

#include <jansson.h>

/* Adds a sentence to `warnings` if the lab's `settings` outrank "PATH=VALUE" anywhere. */
void weir_warn_if_outranked(json_t *warnings, json_t *settings, const char *override);
