/* SPDX-License-Identifier: BSD-3-Clause */
/* What a tuning has to tell its user beside the figures. */
#pragma once

#include <jansson.h>

/* Adds a sentence to an array, unless it is there already. Accepts NULL. */
void weir_tune_note(json_t *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
