/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A switch's part in in-network reductions. A frame ends at the port that receives it, so it never
 * waits for another and causes no pause. Its message goes to the switch's first worker, which has
 * all the trees. What that worker sends becomes a frame on the worker of its egress port.
 */
#pragma once

#include "host/reduction_frame.h"
#include "switch/state.h"

/* A message, with the port that it came by or is to leave by. */
struct weir_port_message {
	struct weir_reduction_message message;
	uint64_t arrival_ps; /* of the last frame that went into it. Nothing leaves before that */
	uint16_t port;
};

enum weir_slot_state {
	WEIR_SLOT_UNUSED,
	WEIR_SLOT_ADDING,
	WEIR_SLOT_SENT_UP,
	WEIR_SLOT_DONE, /* the slot is free, but its result is kept for a child that misses it */
};

struct weir_slot {
	uint64_t chunk;
	uint64_t sum;
	uint64_t stamp_ps;
	uint64_t arrival_ps;
	uint16_t payload_bytes;
	uint16_t count; /* of the children that have contributed */
	uint8_t state;
	uint8_t flags; /* WEIR_REDUCTION_RESENT, or 0 */
	uint64_t ports[]; /* a bit for each of those children */
};

/* Chunks are numbered as their PSNs are, but do not wrap. */
struct weir_tree {
	uint32_t id;
	bool is_used;
	struct weir_reduction_hop hop;
	uint32_t window;
	uint32_t share; /* the most slots that it is to have */
	uint64_t oldest; /* the first chunk that has no result yet. It has the tree's own slot */
	uint64_t limit; /* the first for which no slot has been promised. Above `oldest` */
	uint64_t expires_ps;
	/* Twice its window. No child lacks the result of a chunk that is further back than that. */
	uint8_t *slots;
	uint32_t *qpns; /* by port */
};

struct weir_tree_table {
	const struct weir_reduction_spec *spec;
	struct weir_tree *trees;
	uint32_t free_slots; /* of those that the trees share */
	uint32_t port_words; /* of a slot's `ports` */
	size_t slot_bytes;
	uint64_t sweep_ps; /* no tree expires before this */
	struct weir_tree *last; /* that was looked for */
	uint8_t *slots;
	uint32_t *qpns;
};

/* The messages of one port that wait in the slots' memory for room in a lossless queue. */
struct weir_outbox {
	struct weir_path paths[2]; /* IPv4 and IPv6 */
	uint32_t count;
	uint8_t priorities; /* a mask of those that have any */
	uint64_t retry_ps; /* while the buffer has no room even for an empty queue */
	struct weir_waiting *heads[WEIR_PRIORITIES];
	struct weir_waiting *tails[WEIR_PRIORITIES];
	struct weir_waiting *entries;
	struct weir_waiting *spare; /* a list of those that have been used before */
	uint32_t used_entries;
};

struct weir_reducer {
	struct weir_switch *sw;
	struct weir_node_ops ops; /* what its workers have in place of `plain_ops` */
	const struct weir_node_ops *plain_ops;
	struct weir_tree_table table;
	struct weir_outbox *outboxes; /* by port */
	/* By worker: to the first one, and from it. NULL if there is only one. */
	struct rte_ring **inbound;
	struct rte_ring **outbound;
};

/* trees.c */
/* Returns 0 or -ENOMEM. Free it either way. */
int weir_tree_table_init(struct weir_tree_table *table, const struct weir_reduction_spec *spec,
			 unsigned int ports);
void weir_tree_table_free(struct weir_tree_table *table);
struct weir_tree *weir_tree_find(struct weir_tree_table *table, uint32_t id);
/* For the first contribution that is seen of a tree. NULL if the table is full. */
struct weir_tree *weir_tree_add(struct weir_tree_table *table,
				const struct weir_reduction_message *message, uint64_t now_ps);
void weir_tree_remove(struct weir_tree_table *table, struct weir_tree *tree);
/* A frame of the tree has come up. */
void weir_tree_refresh(struct weir_tree_table *table, struct weir_tree *tree, unsigned int lifetime,
		       uint64_t now_ps);
/* Promises slots to the chunks below `limit`, as far as there are any. */
void weir_tree_promise(struct weir_tree_table *table, struct weir_tree *tree, uint64_t limit,
		       uint64_t now_ps);
/* After a slot has got its result: frees those that have theirs, up to the first that has not. */
void weir_tree_advance(struct weir_tree_table *table, struct weir_tree *tree);

/* Where a chunk belongs. An earlier one may still be there. */
static inline struct weir_slot *weir_tree_slot(const struct weir_tree_table *table,
					       const struct weir_tree *tree, uint64_t chunk)
{
	return (struct weir_slot *)(tree->slots +
				    chunk % (UINT64_C(2) * tree->window) * table->slot_bytes);
}

/* aggregate.c. On the first worker: acts on a message that has arrived. */
void weir_reducer_handle(struct weir_reducer *reducer, const struct weir_port_message *received,
			 uint64_t now_ps);

/* reducer.c. On the first worker. */
void weir_reducer_send(struct weir_reducer *reducer, const struct weir_port_message *sent,
		       uint64_t now_ps);

/* outbox.c */
/* Returns 0 or -ENOMEM. */
int weir_outbox_init(struct weir_outbox *outbox, const struct weir_switch *sw, unsigned int port);
/* These are for the port's worker. */
void weir_outbox_send(struct weir_reducer *reducer, const struct weir_port_message *sent,
		      uint64_t now_ps);
/* Moves what waits into the port's queues, as far as they have room. */
void weir_outbox_flush(struct weir_reducer *reducer, unsigned int port, uint64_t now_ps);
/* When to call that although the port has sent nothing, or WEIR_NEVER. */
uint64_t weir_outbox_due_ps(const struct weir_outbox *outbox, struct weir_switch_port *out,
			    uint64_t now_ps);
