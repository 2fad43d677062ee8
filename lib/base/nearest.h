/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the known word that a mistyped one was meant to be. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Set `word`, leave the rest zero, and offer each known word. */
struct weir_nearest {
	const char *word;
	const char *best; /* the first of the nearest so far, which is not copied; or NULL */
	size_t distance; /* letters to add, remove, change or swap; letter case is free */
};

void weir_nearest_offer(struct weir_nearest *nearest, const char *known);

/* Whether `best` is close enough to suggest: at most one edit for every three letters. */
bool weir_nearest_is_close(const struct weir_nearest *nearest);
