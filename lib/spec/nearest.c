/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/nearest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define COMPARED_BYTES 64
#define MORE ", ..."

/* Edits between two names, whatever their case. Swapping two neighbours counts as one. */
static size_t distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, COMPARED_BYTES), columns = strnlen(b, COMPARED_BYTES);
	unsigned char edits[COMPARED_BYTES + 1][COMPARED_BYTES + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				edits[i][j] = i + j;
				continue;
			}

			int differs = tolower((unsigned char)a[i - 1]) !=
				      tolower((unsigned char)b[j - 1]);
			int gap = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
			int least = MIN(gap, edits[i - 1][j - 1] + differs);

			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, edits[i - 2][j - 2] + 1);
			edits[i][j] = least;
		}
	}
	return edits[rows][columns];
}

void weir_nearest_offer(struct weir_nearest *nearest, const char *name)
{
	size_t edits = distance(nearest->wanted, name);
	size_t used = strlen(nearest->offered), room = sizeof(nearest->offered) - used;

	if (nearest->best == NULL || edits < nearest->distance) {
		nearest->best = name;
		nearest->distance = edits;
	}
	if (strstr(nearest->offered, MORE) != NULL)
		return;
	if (strlen(", ") + strlen(name) + sizeof(MORE) > room)
		snprintf(nearest->offered + used, room, MORE);
	else
		snprintf(nearest->offered + used, room, "%s%s", used > 0 ? ", " : "", name);
}

const char *weir_nearest_advice(struct weir_nearest *nearest)
{
	if (nearest->best == NULL)
		return "there are none";
	if (nearest->distance <= strlen(nearest->wanted) / 3)
		snprintf(nearest->advice, sizeof(nearest->advice), "did you mean \"%.64s\"?",
			 nearest->best);
	else
		snprintf(nearest->advice, sizeof(nearest->advice),
			 "the nearest is \"%.64s\", of: %s", nearest->best, nearest->offered);
	return nearest->advice;
}
