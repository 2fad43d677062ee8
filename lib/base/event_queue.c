/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/event_queue.h"

#include "base/alloc.h"

void weir_event_queue_init(struct weir_event_queue *queue, uint32_t items)
{
	*queue = (struct weir_event_queue){.leaves = 1};
	while (queue->leaves < items)
		queue->leaves *= 2;
	queue->tree = weir_new_lines(2 * queue->leaves, sizeof(*queue->tree));
	memset(queue->tree, 0xff, 2 * queue->leaves * sizeof(*queue->tree));
}

void weir_event_queue_free(struct weir_event_queue *queue)
{
	free(queue->tree);
	*queue = (struct weir_event_queue){0};
}
