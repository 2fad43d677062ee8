/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/event_queue.h"

#include <errno.h>

#include "base/alloc.h"

int weir_agenda_init(struct weir_agenda *agenda, uint32_t items)
{
	*agenda = (struct weir_agenda){.leaves = 1};
	while (agenda->leaves < items)
		agenda->leaves *= 2;
	agenda->tree = weir_alloc_lines(2 * agenda->leaves, sizeof(*agenda->tree));
	if (agenda->tree == NULL)
		return -ENOMEM;
	memset(agenda->tree, 0xff, 2 * agenda->leaves * sizeof(*agenda->tree));
	return 0;
}

void weir_agenda_free(struct weir_agenda *agenda)
{
	free(agenda->tree);
	*agenda = (struct weir_agenda){0};
}
