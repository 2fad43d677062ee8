/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/advice.h"

#include <stdio.h>
#include <string.h>

#define MORE ", ..."

void weir_advice_offer(struct weir_advice *advice, const char *name)
{
	size_t used = strlen(advice->offered), room = sizeof(advice->offered) - used;

	weir_nearest_offer(&advice->nearest, name);
	if (strstr(advice->offered, MORE) != NULL)
		return;
	if (strlen(", ") + strlen(name) + sizeof(MORE) > room)
		snprintf(advice->offered + used, room, MORE);
	else
		snprintf(advice->offered + used, room, "%s%s", used > 0 ? ", " : "", name);
}

const char *weir_advice_text(struct weir_advice *advice)
{
	if (advice->nearest.best == NULL)
		return "there are none";
	if (weir_nearest_is_close(&advice->nearest))
		snprintf(advice->text, sizeof(advice->text), "did you mean \"%.64s\"?",
			 advice->nearest.best);
	else
		snprintf(advice->text, sizeof(advice->text), "the nearest is \"%.64s\", of: %s",
			 advice->nearest.best, advice->offered);
	return advice->text;
}
