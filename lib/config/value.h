/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <glib.h>

#include "config/keys.h"

/* Appends what a key accepts, as in "a time from 1 us to 1 h". It is neither a group nor OTHER. */
void weir_value_describe(const struct weir_key *key, GString *out);
