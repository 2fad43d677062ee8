/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/event_queue.h"

#include <errno.h>

#include "base/alloc.h"

int weir_event_queue_init(struct weir_event_queue *queue, uint32_t items)
{
	*queue = (struct weir_event_queue){.leaves = 1};
	while (queue->leaves < items)
		queue->leaves *= 2;
	queue->tree = weir_alloc_lines(2 * queue->leaves, sizeof(*queue->tree));
	if (queue->tree == NULL)
		return -ENOMEM;
	memset(queue->tree, 0xff, 2 * queue->leaves * sizeof(*queue->tree));
	return 0;
}

void weir_event_queue_free(struct weir_event_queue *queue)
{
	free(queue->tree);
	*queue = (struct weir_event_queue){0};
}
