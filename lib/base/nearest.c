/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/nearest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

/* Longer words are told apart by their beginnings. */
#define MAX_LETTERS 64

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The optimal string alignment distance: Levenshtein's, with a swap of neighbours as one edit. */
static size_t edit_distance(const char *a, const char *b)
{
	unsigned char cost[MAX_LETTERS + 1][MAX_LETTERS + 1] = {0};
	size_t a_letters = strnlen(a, MAX_LETTERS);
	size_t b_letters = strnlen(b, MAX_LETTERS);

	for (size_t i = 0; i <= MAX_LETTERS; i++)
		cost[i][0] = cost[0][i] = i;
	for (size_t i = 1; i <= a_letters; i++) {
		for (size_t j = 1; j <= b_letters; j++) {
			unsigned int best =
				MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1U,
				    cost[i - 1][j - 1] + (unsigned int)!same(a[i - 1], b[j - 1]));

			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = best;
		}
	}
	return cost[a_letters][b_letters];
}

void weir_nearest_offer(struct weir_nearest *nearest, const char *known)
{
	size_t distance = edit_distance(nearest->word, known);

	if (nearest->best == NULL || distance < nearest->distance) {
		nearest->best = known;
		nearest->distance = distance;
	}
}

bool weir_nearest_is_close(const struct weir_nearest *nearest)
{
	return nearest->best != NULL && nearest->distance <= strlen(nearest->word) / 3;
}
