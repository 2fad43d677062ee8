/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/neighbours.h"

#include <glib.h>
#include <stdlib.h>

/*
 * A bridge floods each request to every port, so n hosts that each asked for n addresses at once
 * would overflow its queues. Each host keeps this many divided by n outstanding, which puts about
 * this many in each queue.
 */
#define SEGMENT_REQUESTS 128

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct weir_ip));
}

void weir_neighbours_add(struct weir_neighbours *neighbours, const struct weir_ip *ip)
{
	if (neighbours->count > 0 &&
	    weir_ip_equal(&neighbours->entries[neighbours->count - 1].ip, ip))
		return;
	if (neighbours->count == neighbours->capacity) {
		neighbours->capacity = 2 * neighbours->capacity + 4;
		neighbours->entries =
			g_renew(struct weir_neighbour, neighbours->entries, neighbours->capacity);
	}
	neighbours->entries[neighbours->count++] = (struct weir_neighbour){.ip = *ip};
}

void weir_neighbours_finish_adding(struct weir_neighbours *neighbours)
{
	struct weir_neighbour *entries = neighbours->entries;
	uint32_t kept = 0;

	if (neighbours->count > 0)
		qsort(entries, neighbours->count, sizeof(*entries), compare);
	for (uint32_t i = 0; i < neighbours->count; i++) {
		if (kept == 0 || compare(&entries[kept - 1], &entries[i]) != 0)
			entries[kept++] = entries[i];
	}
	neighbours->count = neighbours->unknown = neighbours->next_request = kept;
}

void weir_neighbours_extend(struct weir_neighbours *pending, const struct weir_neighbours *current)
{
	for (uint32_t i = 0; i < current->count; i++)
		weir_neighbours_add(pending, &current->entries[i].ip);
	weir_neighbours_finish_adding(pending);
}

void weir_neighbours_swap_table(struct weir_neighbours *current, struct weir_neighbours *pending)
{
	struct weir_neighbour *old = current->entries;

	/* Both are sorted. */
	for (uint32_t i = 0, known = 0; known < current->count; i++) {
		if (compare(&pending->entries[i], &old[known]) == 0)
			pending->entries[i] = old[known++];
	}
	current->entries = pending->entries;
	current->capacity = pending->capacity;
	current->unknown = pending->count - current->count;
	current->count = current->next_request = pending->count;
	current->window = 0;
	*pending = (struct weir_neighbours){.entries = old};
}

void weir_neighbours_forget_unknown(struct weir_neighbours *neighbours)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < neighbours->count; i++) {
		if (neighbours->entries[i].mac != 0)
			neighbours->entries[kept++] = neighbours->entries[i];
	}
	neighbours->count = neighbours->next_request = kept;
	neighbours->unknown = 0;
}

void weir_neighbours_free(struct weir_neighbours *neighbours)
{
	free(neighbours->entries);
	*neighbours = (struct weir_neighbours){0};
}

static struct weir_neighbour *find(const struct weir_neighbours *neighbours,
				   const struct weir_ip *ip)
{
	if (neighbours->count == 0)
		return NULL;
	return bsearch(ip, neighbours->entries, neighbours->count, sizeof(*neighbours->entries),
		       compare);
}

uint64_t weir_neighbours_mac(const struct weir_neighbours *neighbours, const struct weir_ip *ip)
{
	const struct weir_neighbour *neighbour = find(neighbours, ip);

	return neighbour != NULL ? neighbour->mac : 0;
}

const struct weir_ip *weir_neighbours_missing(const struct weir_neighbours *neighbours)
{
	for (uint32_t i = 0; i < neighbours->count; i++) {
		if (neighbours->entries[i].mac == 0)
			return &neighbours->entries[i].ip;
	}
	return NULL;
}

void weir_neighbours_start_round(struct weir_neighbours *neighbours)
{
	/* Each round doubles the window, so that lost requests cannot hold up the rest for long. */
	neighbours->window = neighbours->window == 0
				     ? MAX(SEGMENT_REQUESTS / MAX(neighbours->count, 1), 1)
				     : MIN(2 * neighbours->window, neighbours->count);
	neighbours->unanswered = 0;
	neighbours->next_request = 0;
}

/* Learns only from replies: by then a bridge has learned the address that we will send to. */
void weir_neighbours_receive(struct weir_neighbours *neighbours,
			     const struct weir_neighbour_message *message)
{
	if (message->is_reply) {
		struct weir_neighbour *neighbour = find(neighbours, &message->target);

		if (neighbour == NULL || message->target_mac == 0 ||
		    weir_mac_is_group(message->target_mac))
			return;
		neighbours->unanswered -= neighbour->mac == 0 && neighbours->unanswered > 0;
		neighbours->unknown -= neighbour->mac == 0;
		/* All are known. End the round, or it would go on to refresh the known ones. */
		if (neighbour->mac == 0 && neighbours->unknown == 0)
			neighbours->next_request = neighbours->count;
		neighbour->mac = message->target_mac;
		return;
	}

	int64_t own = weir_ip_offset(&neighbours->own_ip, &message->target);

	if (own < 0 || own >= neighbours->own_count ||
	    neighbours->reply_count == WEIR_NEIGHBOUR_REPLIES)
		return;

	struct weir_neighbour_message *reply = &neighbours->replies[neighbours->reply_count++];

	*reply = *message;
	reply->is_reply = true;
	reply->target_mac = neighbours->own_mac + own;
}

bool weir_neighbours_next_message(struct weir_neighbours *neighbours,
				  struct weir_neighbour_message *message)
{
	if (neighbours->reply_count > 0) {
		*message = neighbours->replies[--neighbours->reply_count];
		return true;
	}
	while (weir_neighbours_may_request(neighbours)) {
		const struct weir_neighbour *neighbour =
			&neighbours->entries[neighbours->next_request++];

		if (neighbour->mac != 0 && neighbours->unknown > 0)
			continue;
		neighbours->unanswered += neighbour->mac == 0;
		*message = (struct weir_neighbour_message){
			.target = neighbour->ip,
			.requester = neighbours->own_ip,
			.requester_mac = neighbours->own_mac,
		};
		return true;
	}
	return false;
}
