/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Adds up the children's chunks, and passes sums up and results down. A switch has no timers: it
 * repairs a loss when a rank probes.
 */
#include "spec/reduction.h"
#include "switch/reduce/reducer.h"

#define LAST_HOP (WEIR_REDUCTION_LEVELS - 1)

/* A message that has arrived, and what it is about. */
struct event {
	struct weir_reducer *reducer;
	struct weir_tree_table *table;
	const struct weir_reduction_message *message;
	uint64_t arrival_ps;
	unsigned int port;
	struct weir_tree *tree; /* or NULL */
	uint64_t chunk; /* with a tree */
	uint64_t now_ps;
};

static void find_chunk(struct event *e)
{
	e->chunk = e->tree->oldest + weir_psn_diff(e->message->psn, (uint32_t)e->tree->oldest);
}

/* NULL if the switch has nothing of the chunk. */
static struct weir_slot *slot_of(const struct event *e)
{
	struct weir_slot *slot =
		e->tree != NULL ? weir_tree_slot(e->table, e->tree, e->chunk) : NULL;

	return slot != NULL && slot->chunk == e->chunk ? slot : NULL;
}

static bool has_port(const struct weir_slot *slot, unsigned int port)
{
	return (slot->ports[port / 64] >> port % 64 & 1) != 0;
}

static unsigned int first_port(const struct weir_slot *slot)
{
	unsigned int word = 0;

	while (slot->ports[word] == 0)
		word++;
	return 64 * word + __builtin_ctzll(slot->ports[word]);
}

/* A copy of the message, to be changed and sent by a port. */
static struct weir_port_message copy_to(const struct event *e, unsigned int port)
{
	return (struct weir_port_message){*e->message, e->arrival_ps, (uint16_t)port};
}

static void answer(const struct event *e, enum weir_reduction_opcode opcode)
{
	struct weir_port_message sent = copy_to(e, e->port);

	sent.message.opcode = opcode;
	sent.message.payload_bytes = 0;
	weir_reducer_send(e->reducer, &sent, e->now_ps);
}

/* The message as the parent is to get it. */
static struct weir_port_message climb(const struct event *e)
{
	struct weir_port_message sent = copy_to(e, e->message->route[0].port);

	memcpy(sent.message.route, e->message->route + 1, LAST_HOP * sizeof(*e->message->route));
	sent.message.route[LAST_HOP] = (struct weir_reduction_hop){.port = (uint16_t)e->port};
	return sent;
}

static void pass_up(const struct event *e)
{
	const struct weir_port_message sent = climb(e);

	weir_reducer_send(e->reducer, &sent, e->now_ps);
}

/* Passes an answer on to the child that asked. */
static void pass_down(const struct event *e)
{
	struct weir_port_message sent = copy_to(e, e->message->route[LAST_HOP].port);

	sent.message.route[0] = (struct weir_reduction_hop){0};
	memcpy(sent.message.route + 1, e->message->route, LAST_HOP * sizeof(*e->message->route));
	weir_reducer_send(e->reducer, &sent, e->now_ps);
}

static void load_chunk(struct weir_port_message *sent, enum weir_reduction_opcode opcode,
		       const struct weir_slot *slot)
{
	struct weir_reduction_message *message = &sent->message;

	sent->arrival_ps = RTE_MAX(sent->arrival_ps, slot->arrival_ps);
	message->opcode = opcode;
	message->flags = slot->flags;
	message->payload_bytes = slot->payload_bytes;
	message->stamp_ps = slot->stamp_ps;
	message->sum = slot->sum;
}

static void send_sum(const struct event *e, const struct weir_slot *slot,
		     struct weir_port_message sent)
{
	load_chunk(&sent, WEIR_REDUCTION_CONTRIBUTION, slot);
	sent.message.distance = (uint16_t)(e->chunk - e->tree->oldest);
	weir_reducer_send(e->reducer, &sent, e->now_ps);
}

static void send_result(const struct event *e, const struct weir_slot *slot, unsigned int port)
{
	struct weir_port_message sent = copy_to(e, port);

	load_chunk(&sent, WEIR_REDUCTION_RESULT, slot);
	sent.message.qpn = e->tree->qpns[port];
	sent.message.distance = (uint16_t)(e->tree->limit - e->chunk);
	memset(sent.message.route, 0, sizeof(sent.message.route));
	weir_reducer_send(e->reducer, &sent, e->now_ps);
}

/* The slot has its result. The switches above have promised slots to the chunks below `limit`. */
static void finish(const struct event *e, struct weir_slot *slot, uint64_t limit)
{
	slot->state = WEIR_SLOT_DONE;
	weir_tree_advance(e->table, e->tree);
	weir_tree_promise(e->table, e->tree, limit, e->now_ps);
	for (unsigned int word = 0; word < e->table->port_words; word++) {
		for (uint64_t ports = slot->ports[word]; ports != 0; ports &= ports - 1)
			send_result(e, slot, 64 * word + __builtin_ctzll(ports));
	}
}

/* NULL for a late copy of an old chunk, or for one that was sent without a promise. */
static struct weir_slot *open_slot(const struct event *e)
{
	struct weir_slot *slot = weir_tree_slot(e->table, e->tree, e->chunk);

	/* A switch that has forgotten a tree has also forgotten what it promised. */
	weir_tree_promise(e->table, e->tree, e->chunk + 1, e->now_ps);
	if (e->chunk < e->tree->oldest || e->chunk >= e->tree->limit)
		return NULL;
	memset(slot, 0, e->table->slot_bytes);
	slot->chunk = e->chunk;
	slot->payload_bytes = e->message->payload_bytes;
	slot->state = WEIR_SLOT_ADDING;
	return slot;
}

static void add(const struct event *e)
{
	const struct weir_reduction_message *message = e->message;
	struct weir_slot *slot = slot_of(e) ?: open_slot(e);

	if (slot == NULL || slot->state != WEIR_SLOT_ADDING || has_port(slot, e->port))
		return;
	if (message->payload_bytes != slot->payload_bytes) {
		answer(e, WEIR_REDUCTION_CONFLICT);
		return;
	}
	e->tree->qpns[e->port] = message->qpn;
	slot->ports[e->port / 64] |= UINT64_C(1) << e->port % 64;
	slot->sum += message->sum;
	slot->stamp_ps = RTE_MAX(slot->stamp_ps, message->stamp_ps);
	slot->arrival_ps = RTE_MAX(slot->arrival_ps, e->arrival_ps);
	slot->flags |= message->flags & WEIR_REDUCTION_RESENT;
	if (++slot->count < e->tree->hop.children)
		return;
	if (e->tree->hop.port == WEIR_REDUCTION_ROOT) {
		finish(e, slot, UINT64_MAX);
		return;
	}
	slot->state = WEIR_SLOT_SENT_UP;
	send_sum(e, slot, climb(e));
}

static void receive_contribution(struct event *e)
{
	if (e->tree == NULL) {
		e->tree = weir_tree_add(e->table, e->message, e->now_ps);
		if (e->tree == NULL) {
			answer(e, WEIR_REDUCTION_FULL);
			return;
		}
		weir_tree_refresh(e->table, e->tree, e->message->lifetime, e->now_ps);
		find_chunk(e);
	}
	add(e);
}

static void receive_probe(const struct event *e)
{
	const bool has_timed_out = (e->message->flags & WEIR_REDUCTION_TIMED_OUT) != 0;
	struct weir_slot *slot = slot_of(e);

	if (slot == NULL || !has_port(slot, e->port)) {
		if (e->tree == NULL || e->chunk >= e->tree->oldest)
			answer(e, WEIR_REDUCTION_MISSING);
	} else if (slot->state == WEIR_SLOT_DONE) {
		slot->flags |= WEIR_REDUCTION_RESENT;
		send_result(e, slot, e->port);
	} else if (slot->state == WEIR_SLOT_ADDING) {
		if (has_timed_out)
			answer(e, WEIR_REDUCTION_WAIT);
	} else if (has_timed_out || e->port == first_port(slot)) {
		/* All the children see the same gap, so one speaks for them. */
		pass_up(e);
	}
}

static void receive_leave(const struct event *e)
{
	if (e->tree != NULL)
		weir_tree_remove(e->table, e->tree);
	if (e->message->route[0].port == WEIR_REDUCTION_ROOT)
		answer(e, WEIR_REDUCTION_LEFT);
	else
		pass_up(e);
}

static bool is_in_conflict(const struct event *e)
{
	const struct weir_reduction_message *message = e->message;

	if (e->tree == NULL)
		return message->window > weir_reduction_share(e->table->spec, 1, 1);
	return message->window != e->tree->window ||
	       memcmp(message->route, &e->tree->hop, sizeof(e->tree->hop)) != 0;
}

static void receive_from_child(struct event *e)
{
	if (is_in_conflict(e)) {
		answer(e, WEIR_REDUCTION_CONFLICT);
		return;
	}
	if (e->tree != NULL)
		weir_tree_refresh(e->table, e->tree, e->message->lifetime, e->now_ps);
	if (e->message->opcode == WEIR_REDUCTION_CONTRIBUTION)
		receive_contribution(e);
	else if (e->message->opcode == WEIR_REDUCTION_PROBE)
		receive_probe(e);
	else
		receive_leave(e);
}

static void receive_from_parent(const struct event *e)
{
	const struct weir_reduction_message *message = e->message;
	struct weir_slot *slot = slot_of(e);

	if (message->opcode != WEIR_REDUCTION_RESULT && message->opcode != WEIR_REDUCTION_MISSING) {
		pass_down(e);
		return;
	}
	if (slot == NULL || slot->state != WEIR_SLOT_SENT_UP || e->port != e->tree->hop.port)
		return;
	if (message->opcode == WEIR_REDUCTION_MISSING) {
		slot->flags |= WEIR_REDUCTION_RESENT;
		send_sum(e, slot, copy_to(e, e->port));
		return;
	}
	slot->sum = message->sum;
	slot->stamp_ps = message->stamp_ps;
	slot->arrival_ps = RTE_MAX(slot->arrival_ps, e->arrival_ps);
	slot->flags |= message->flags & WEIR_REDUCTION_RESENT;
	finish(e, slot, e->chunk + message->distance);
}

void weir_reducer_handle(struct weir_reducer *reducer, const struct weir_port_message *received,
			 uint64_t now_ps)
{
	struct event e = {
		.reducer = reducer,
		.table = &reducer->table,
		.message = &received->message,
		.arrival_ps = received->arrival_ps,
		.port = received->port,
		.tree = weir_tree_find(&reducer->table, received->message.tree),
		.now_ps = now_ps,
	};

	if (e.tree != NULL)
		find_chunk(&e);
	if (weir_reduction_goes_up(e.message))
		receive_from_child(&e);
	else
		receive_from_parent(&e);
}
