/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes a reduction's frames out of a switch, and carries their messages between its workers. */
#include "switch/reduce/reducer.h"

#include "base/alloc.h"
#include "port/ring.h"
#include "spec/trim.h"
#include "switch/admission.h"
#include "switch/classify.h"

#define INBOUND_SLOTS 1024
/* One message can make another for every port. */
#define OUTBOUND_SLOTS (4 * WEIR_MAX_SWITCH_PORTS)

static bool is_linked(const struct weir_switch *sw, unsigned int port)
{
	return port < sw->port_count && sw->port_config[port].linked;
}

/* Whether the part of a message's route that is this switch's makes sense here. */
static bool can_follow(const struct weir_switch *sw, const struct weir_port_message *received)
{
	const struct weir_reduction_message *message = &received->message;
	const struct weir_reduction_hop hop = message->route[0];
	const unsigned int back = message->route[WEIR_REDUCTION_LEVELS - 1].port;

	if (message->opcode == WEIR_REDUCTION_RESULT || message->opcode == WEIR_REDUCTION_MISSING)
		return true;
	if (!weir_reduction_goes_up(message))
		return is_linked(sw, back) && back != received->port;
	return message->distance < message->window && hop.children > 0 &&
	       hop.children <= sw->port_count &&
	       (hop.port == WEIR_REDUCTION_ROOT ||
		(is_linked(sw, hop.port) && hop.port != received->port));
}

static enum weir_drop read_frame(const struct weir_arrival *arrival, struct rte_mbuf *frame,
				 struct weir_port_message *received)
{
	const struct weir_switch *sw = arrival->worker->sw;
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;
	const enum weir_frame_kind kind =
		weir_parse(data, frame->data_len, weir_frame_bytes(frame), &headers);

	if (kind != WEIR_FRAME_MALFORMED && kind != WEIR_FRAME_OTHER &&
	    weir_dscps_have(sw->trimmed_dscps, headers.traffic_class))
		return WEIR_DROP_trimmed;
	if (!weir_frame_is_sound(kind))
		return WEIR_DROP_malformed;
	if (kind != WEIR_FRAME_ROCE)
		return WEIR_DROP_reduction_invalid;
	if (!arrival->worker->node.pool->omits_icrcs && !weir_frame_icrc_is_right(frame, &headers))
		return WEIR_DROP_icrc;
	received->port = arrival->in->index;
	received->arrival_ps = weir_port_arrival_ps(&arrival->in->port, frame, arrival->now_ps);
	if (!weir_reduction_read(data, frame->data_len, &headers, &received->message) ||
	    !can_follow(sw, received))
		return WEIR_DROP_reduction_invalid;
	received->message.priority = weir_frame_meta(frame)->priority;
	return WEIR_NO_DROP;
}

static bool lacks_room(const struct rte_ring *inbound)
{
	return weir_ring_room(inbound) < INBOUND_SLOTS / 2;
}

bool weir_reducer_take(const struct weir_arrival *arrival, struct rte_mbuf *frame)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_reducer *reducer = worker->sw->reducer;
	struct weir_port_message received;

	if (!weir_mac_is_for_reduction(weir_ether_dst(weir_frame_data(frame))))
		return false;

	enum weir_drop drop = read_frame(arrival, frame, &received);

	if (drop == WEIR_NO_DROP && reducer->inbound != NULL) {
		struct rte_ring *ring = reducer->inbound[worker->index];

		if (rte_ring_sp_enqueue_elem(ring, &received, sizeof(received)) != 0)
			drop = WEIR_DROP_no_mbuf;
		worker->node.congested |= lacks_room(ring);
	}
	if (drop != WEIR_NO_DROP) {
		weir_arrival_drop(arrival, frame, drop);
		return true;
	}
	arrival->in->port.counters.reduced_frames++;
	weir_pool_put(worker->node.pool, frame);
	if (reducer->inbound == NULL)
		weir_reducer_handle(reducer, &received, arrival->now_ps);
	return true;
}

void weir_reducer_send(struct weir_reducer *reducer, const struct weir_port_message *sent,
		       uint64_t now_ps)
{
	const unsigned int owner = reducer->sw->port_config[sent->port].worker;

	if (owner == 0) {
		weir_outbox_send(reducer, sent, now_ps);
		return;
	}

	const unsigned int count = rte_ring_sp_enqueue_bulk_elem(reducer->outbound[owner], sent,
								 sizeof(*sent), 1, NULL);

	WEIR_ASSERT(count == 1);
}

static bool can_send_to_all(const struct weir_reducer *reducer)
{
	for (unsigned int w = 1; w < reducer->sw->worker_count; w++) {
		if (weir_ring_room(reducer->outbound[w]) < reducer->sw->port_count)
			return false;
	}
	return true;
}

static void handle_inbound(struct weir_reducer *reducer, struct rte_ring *ring, uint64_t now_ps)
{
	struct weir_port_message received;

	for (unsigned int left = weir_ring_count(ring);
	     left > 0 && can_send_to_all(reducer) &&
	     rte_ring_sc_dequeue_elem(ring, &received, sizeof(received)) == 0;
	     left--)
		weir_reducer_handle(reducer, &received, now_ps);
}

static void send_outbound(struct weir_reducer *reducer, struct rte_ring *ring, uint64_t now_ps)
{
	struct weir_port_message sent;

	for (unsigned int left = weir_ring_count(ring);
	     left > 0 && rte_ring_sc_dequeue_elem(ring, &sent, sizeof(sent)) == 0; left--)
		weir_outbox_send(reducer, &sent, now_ps);
}

/* The node's `step`, with several workers. Each is then called on every pass. */
static void step(struct weir_node *node, uint64_t now_ps)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(node);
	struct weir_reducer *reducer = worker->sw->reducer;

	reducer->plain_ops->step(node, now_ps);
	for (unsigned int w = 0; worker->index == 0 && w < worker->sw->worker_count; w++)
		handle_inbound(reducer, reducer->inbound[w], now_ps);
	if (worker->index > 0)
		send_outbound(reducer, reducer->outbound[worker->index], now_ps);
	weir_finish_admission(worker);
	node->congested |= lacks_room(reducer->inbound[worker->index]);
}

/* NULL if nothing waits in it, or if the port is a further shard, which only receives. */
static const struct weir_outbox *busy_outbox(const struct weir_switch *sw, struct weir_port *port)
{
	const struct weir_switch_port *out = weir_switch_port_of(port);
	const struct weir_outbox *outbox = &sw->reducer->outboxes[out->index];

	return out == &sw->ports[out->index] && outbox->count > 0 ? outbox : NULL;
}

static unsigned int transmit(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			     uint64_t now_ps)
{
	const struct weir_switch *sw = weir_switch_worker_of(port->node)->sw;
	struct weir_switch_port *out = weir_switch_port_of(port);
	const struct weir_outbox *outbox = busy_outbox(sw, port);

	if (outbox != NULL && weir_outbox_due_ps(outbox, out, now_ps) <= now_ps)
		weir_outbox_flush(sw->reducer, out->index, now_ps);

	const unsigned int count = sw->reducer->plain_ops->tx(port, frames, max, now_ps);

	if (outbox != NULL && count > 0)
		weir_outbox_flush(sw->reducer, out->index, now_ps);
	return count;
}

static uint64_t next_transmit_ps(struct weir_port *port, uint64_t now_ps)
{
	const struct weir_switch *sw = weir_switch_worker_of(port->node)->sw;
	const struct weir_outbox *outbox = busy_outbox(sw, port);
	const uint64_t plain_ps = sw->reducer->plain_ops->next_tx(port, now_ps);

	if (outbox == NULL)
		return plain_ps;

	const uint64_t due_ps = weir_outbox_due_ps(outbox, weir_switch_port_of(port), now_ps);

	return RTE_MIN(plain_ps, weir_port_when_free(port, RTE_MAX(due_ps, now_ps)));
}

static void create_rings(struct weir_reducer *reducer)
{
	const unsigned int workers = reducer->sw->worker_count;
	const unsigned int bytes = sizeof(struct weir_port_message);

	reducer->ops.step = step;
	reducer->inbound = g_new0(struct rte_ring *, workers);
	reducer->outbound = g_new0(struct rte_ring *, workers);
	for (unsigned int w = 0; w < workers; w++) {
		reducer->inbound[w] = weir_ring_create(INBOUND_SLOTS, bytes);
		reducer->outbound[w] = w > 0 ? weir_ring_create(OUTBOUND_SLOTS, bytes) : NULL;
	}
}

int weir_reducer_create(struct weir_switch *sw)
{
	struct weir_reducer *reducer = sw->reducer = weir_new_lines(1, sizeof(*reducer));
	int rc = weir_tree_table_init(&reducer->table, &sw->spec->reduction, sw->port_count);

	reducer->sw = sw;
	reducer->plain_ops = sw->workers[0].node.ops;
	reducer->ops = *reducer->plain_ops;
	reducer->ops.tx = transmit;
	reducer->ops.next_tx = next_transmit_ps;
	if (sw->worker_count > 1)
		create_rings(reducer);
	for (unsigned int w = 0; w < sw->worker_count; w++)
		sw->workers[w].node.ops = &reducer->ops;
	reducer->outboxes = weir_new_lines(sw->port_count, sizeof(*reducer->outboxes));
	for (unsigned int i = 0; rc == 0 && i < sw->port_count; i++)
		rc = weir_outbox_init(&reducer->outboxes[i], sw, i);
	return rc;
}

void weir_reducer_destroy(struct weir_reducer *reducer)
{
	if (reducer == NULL)
		return;
	for (unsigned int w = 0; reducer->inbound != NULL && w < reducer->sw->worker_count; w++) {
		free(reducer->inbound[w]);
		free(reducer->outbound[w]);
	}
	for (unsigned int i = 0; i < reducer->sw->port_count; i++)
		free(reducer->outboxes[i].entries);
	weir_tree_table_free(&reducer->table);
	g_free(reducer->inbound);
	g_free(reducer->outbound);
	free(reducer->outboxes);
	free(reducer);
}
