/* SPDX-License-Identifier: BSD-3-Clause */
/* Warning of a `ctl set` that does not reach a node or a port, because that has the key itself. */
#pragma once

#include <jansson.h>

/* Adds a sentence to `warnings` if the lab's `settings` outrank "PATH=VALUE" anywhere. */
void weir_warn_if_outranked(json_t *warnings, json_t *settings, const char *override);
