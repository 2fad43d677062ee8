/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/neighbours.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/*
 * A bridge floods each question to every port. If each of n hosts asked for all the others at once,
 * n x n questions would overflow its queues. A host with n neighbours therefore leaves only this
 * many divided by n unanswered, which keeps about this many in each queue.
 */
#define SEGMENT_QUESTIONS 128

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct weir_ip));
}

int weir_neighbours_want(struct weir_neighbours *neighbours, const struct weir_ip *ip)
{
	if (neighbours->count > 0 &&
	    weir_ip_equal(&neighbours->wanted[neighbours->count - 1].ip, ip))
		return 0;
	if (neighbours->count == neighbours->capacity) {
		uint32_t capacity = 2 * neighbours->capacity + 4;
		struct weir_neighbour *wanted =
			reallocarray(neighbours->wanted, capacity, sizeof(*wanted));

		if (wanted == NULL)
			return -ENOMEM;
		neighbours->wanted = wanted;
		neighbours->capacity = capacity;
	}
	neighbours->wanted[neighbours->count++] = (struct weir_neighbour){.ip = *ip};
	return 0;
}

void weir_neighbours_seal(struct weir_neighbours *neighbours)
{
	struct weir_neighbour *wanted = neighbours->wanted;
	uint32_t kept = 0;

	if (neighbours->count > 0)
		qsort(wanted, neighbours->count, sizeof(*wanted), compare);
	for (uint32_t i = 0; i < neighbours->count; i++) {
		if (kept == 0 || compare(&wanted[kept - 1], &wanted[i]) != 0)
			wanted[kept++] = wanted[i];
	}
	neighbours->count = neighbours->unknown = neighbours->next_question = kept;
}

void weir_neighbours_free(struct weir_neighbours *neighbours)
{
	free(neighbours->wanted);
	*neighbours = (struct weir_neighbours){0};
}

static struct weir_neighbour *find(const struct weir_neighbours *neighbours,
				   const struct weir_ip *ip)
{
	if (neighbours->count == 0)
		return NULL;
	return bsearch(ip, neighbours->wanted, neighbours->count, sizeof(*neighbours->wanted),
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
		if (neighbours->wanted[i].mac == 0)
			return &neighbours->wanted[i].ip;
	}
	return NULL;
}

void weir_neighbours_ask(struct weir_neighbours *neighbours)
{
	/*
	 * Each round doubles the window, so that lost questions cannot hold up the rest for long.
	 */
	neighbours->window = neighbours->window == 0
				     ? MAX(SEGMENT_QUESTIONS / MAX(neighbours->count, 1), 1)
				     : MIN(2 * neighbours->window, neighbours->count);
	neighbours->unanswered = 0;
	neighbours->next_question = 0;
}

/* Only answers teach: a bridge has then seen frames from the address that we will send to. */
void weir_neighbours_hear(struct weir_neighbours *neighbours,
			  const struct weir_neighbour_message *message)
{
	if (message->is_answer) {
		struct weir_neighbour *neighbour = find(neighbours, &message->subject);

		if (neighbour == NULL || message->subject_mac == 0 ||
		    weir_mac_is_group(message->subject_mac))
			return;
		neighbours->unanswered -= neighbour->mac == 0 && neighbours->unanswered > 0;
		neighbours->unknown -= neighbour->mac == 0;
		/* The round is over, and must not go on as if it were one that refreshes. */
		if (neighbour->mac == 0 && neighbours->unknown == 0)
			neighbours->next_question = neighbours->count;
		neighbour->mac = message->subject_mac;
		return;
	}

	int64_t own = weir_ip_offset(&neighbours->own_ip, &message->subject);

	if (own < 0 || own >= neighbours->own_count ||
	    neighbours->answer_count == WEIR_NEIGHBOUR_ANSWERS)
		return;

	struct weir_neighbour_message *answer = &neighbours->answers[neighbours->answer_count++];

	*answer = *message;
	answer->is_answer = true;
	answer->subject_mac = neighbours->own_mac + own;
}

bool weir_neighbours_speak(struct weir_neighbours *neighbours,
			   struct weir_neighbour_message *message)
{
	if (neighbours->answer_count > 0) {
		*message = neighbours->answers[--neighbours->answer_count];
		return true;
	}
	while (weir_neighbours_may_ask(neighbours)) {
		const struct weir_neighbour *neighbour =
			&neighbours->wanted[neighbours->next_question++];

		if (neighbour->mac != 0 && neighbours->unknown > 0)
			continue;
		neighbours->unanswered += neighbour->mac == 0;
		*message = (struct weir_neighbour_message){
			.subject = neighbour->ip,
			.asker = neighbours->own_ip,
			.asker_mac = neighbours->own_mac,
		};
		return true;
	}
	return false;
}
