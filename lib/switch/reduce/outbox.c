/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns a reduction's messages into frames, which are charged to their egress queue. One
 * contribution can make a result for every port, which no ingress's headroom allows for. So in a
 * lossless class a message waits until its queue has room. The slots bound how many can wait.
 */
#include "routing/segments.h"
#include "switch/admission.h"
#include "switch/classify.h"
#include "switch/reduce/reducer.h"

/* Nothing tells an idle port that another has freed some of the shared buffer. */
#define RETRY_PS WEIR_US

struct weir_waiting {
	struct weir_port_message sent;
	struct weir_waiting *next;
};

/* A chunk for each slot. An outbox has as much room again for repairs and answers. */
static uint32_t most_chunks(const struct weir_switch *sw)
{
	return sw->spec->reduction.slots + sw->spec->reduction.trees;
}

static bool trusts_pcp(const struct weir_lab *lab, uint32_t port)
{
	return port != WEIR_NO_PORT && lab->ports[port].trust == WEIR_TRUST_PCP &&
	       lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH;
}

int weir_outbox_init(struct weir_outbox *outbox, const struct weir_switch *sw, unsigned int port)
{
	const struct weir_lab *lab = sw->lab;
	const struct weir_port_spec *spec = sw->port_config[port].spec;
	/* Any port takes a frame that has no VLAN, so a tag is only for the priority. */
	const bool is_tagged = trusts_pcp(lab, spec->peer) ||
			       trusts_pcp(lab, weir_port_far_end(lab, spec - lab->ports));

	for (unsigned int v6 = 0; v6 < 2; v6++) {
		struct weir_ip source = spec->addresses[v6].ip;

		source.version = v6 ? 6 : 4;
		weir_reduction_path_init(&outbox->paths[v6], spec->mac, &source,
					 is_tagged ? 0 : -1);
	}
	/* Only what is used of it is ever touched. */
	outbox->entries = calloc(most_chunks(sw), 2 * sizeof(*outbox->entries));
	return outbox->entries != NULL ? 0 : -ENOMEM;
}

static struct weir_path *path_for(struct weir_outbox *outbox,
				  const struct weir_reduction_message *message)
{
	return &outbox->paths[message->ip_version == 6];
}

static uint32_t frame_bytes(const struct weir_path *path,
			    const struct weir_reduction_message *message)
{
	return path->l4_at + WEIR_UDP_BYTES + WEIR_BTH_BYTES + WEIR_REDUCTION_HEADER_BYTES +
	       RTE_ALIGN_CEIL(message->payload_bytes, 4) + WEIR_ICRC_BYTES;
}

static struct weir_switch_worker *worker_of(struct weir_switch_port *out)
{
	return weir_switch_worker_of(out->port.node);
}

/* Counts a frame as made and dropped. */
static void lose(struct weir_switch_port *out, enum weir_drop reason, unsigned int priority)
{
	worker_of(out)->made_frames++;
	weir_port_count_drop(&out->port, reason, priority);
}

/* NULL, and counted as a drop, without an mbuf. */
static struct rte_mbuf *make_frame(struct weir_outbox *outbox, struct weir_switch_port *out,
				   const struct weir_port_message *sent, uint64_t now_ps)
{
	const struct weir_reduction_message *message = &sent->message;
	struct weir_switch_worker *worker = worker_of(out);
	struct weir_pool *pool = worker->node.pool;
	struct rte_mbuf *frame = weir_pool_get(pool);

	if (frame == NULL) {
		lose(out, WEIR_DROP_no_mbuf, message->priority);
		return NULL;
	}

	const struct weir_arrival arrival = weir_arrival_at(worker, out->index, now_ps);
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	/* Live, a switch's pool also holds what devices have received. */
	weir_reduction_make(path_for(outbox, message), frame, pool, pool->mempool != NULL, message);
	weir_classify(&arrival, frame, weir_frame_bytes(frame));
	meta->arrival_ps = sent->arrival_ps;
	meta->priority = message->priority;
	meta->lossless = false;
	meta->egress = out->index;
	worker->made_frames++;
	worker->busy_ps = now_ps;
	out->port.counters.reduction_tx_frames++;
	return frame;
}

/* Makes the message's frame and admits it. Returns false, and does nothing, if it is to wait. */
static bool try_to_queue(struct weir_outbox *outbox, struct weir_switch_port *out,
			 const struct weir_port_message *sent, uint64_t now_ps)
{
	const struct weir_reduction_message *message = &sent->message;
	struct weir_switch_worker *worker = worker_of(out);
	const unsigned int priority = message->priority;
	const bool is_lossless =
		((worker->sw->lossless & out->port.lossless & ~out->shut) >> priority & 1) != 0;
	const uint32_t cells =
		weir_switch_cells(worker->sw, frame_bytes(path_for(outbox, message), message));

	if (is_lossless &&
	    weir_buffer_charge(&worker->buffer, &out->classes[priority].limits,
			       &out->queues[priority].lossy_cells, cells) != WEIR_NO_DROP)
		return false;

	struct rte_mbuf *frame = make_frame(outbox, out, sent, now_ps);

	if (is_lossless && frame == NULL)
		weir_release_lossy(worker, out, priority, cells);
	else if (is_lossless)
		weir_enqueue_charged(worker, frame);
	else if (frame != NULL)
		weir_admit(worker, frame);
	return true;
}

static void push(struct weir_outbox *outbox, const struct weir_port_message *sent)
{
	struct weir_waiting *entry = outbox->spare ?: &outbox->entries[outbox->used_entries++];
	const unsigned int priority = sent->message.priority;

	outbox->spare = entry->next;
	*entry = (struct weir_waiting){*sent, NULL};
	*(outbox->heads[priority] != NULL ? &outbox->tails[priority]->next
					  : &outbox->heads[priority]) = entry;
	outbox->tails[priority] = entry;
	outbox->priorities |= 1U << priority;
	outbox->count++;
}

static void pop(struct weir_outbox *outbox, unsigned int priority)
{
	struct weir_waiting *entry = outbox->heads[priority];

	outbox->heads[priority] = entry->next;
	if (entry->next == NULL)
		outbox->priorities &= ~(1U << priority);
	entry->next = outbox->spare;
	outbox->spare = entry;
	outbox->count--;
}

/* Whether a rank will ask for it again, if it is left out. */
static bool is_repair(const struct weir_reduction_message *message)
{
	return message->payload_bytes == 0 || (message->flags & WEIR_REDUCTION_RESENT) != 0;
}

void weir_outbox_send(struct weir_reducer *reducer, const struct weir_port_message *sent,
		      uint64_t now_ps)
{
	const struct weir_reduction_message *message = &sent->message;
	const struct weir_port_config *config = &reducer->sw->port_config[sent->port];
	struct weir_switch_port *out = &reducer->sw->ports[sent->port];
	struct weir_outbox *outbox = &reducer->outboxes[sent->port];
	const struct weir_path *path = path_for(outbox, message);

	if (frame_bytes(path, message) - path->l3_at > config->mtu_bytes) {
		lose(out, WEIR_DROP_egress_mtu, message->priority);
		return;
	}
	if (outbox->heads[message->priority] == NULL && try_to_queue(outbox, out, sent, now_ps))
		return;
	if (outbox->count == 2 * most_chunks(reducer->sw)) {
		lose(out, WEIR_DROP_buffer_full, message->priority);
	} else if (outbox->count < most_chunks(reducer->sw) || !is_repair(message)) {
		if (outbox->count == 0)
			outbox->retry_ps = now_ps + RETRY_PS;
		push(outbox, sent);
		weir_port_kick(&out->port);
	}
}

void weir_outbox_flush(struct weir_reducer *reducer, unsigned int port, uint64_t now_ps)
{
	struct weir_switch_port *out = &reducer->sw->ports[port];
	struct weir_outbox *outbox = &reducer->outboxes[port];

	WEIR_FOR_EACH_BIT(p, outbox->priorities) {
		while (outbox->heads[p] != NULL &&
		       try_to_queue(outbox, out, &outbox->heads[p]->sent, now_ps))
			pop(outbox, p);
	}
	outbox->retry_ps = now_ps + RETRY_PS;
	weir_finish_admission(worker_of(out));
}

uint64_t weir_outbox_due_ps(const struct weir_outbox *outbox, struct weir_switch_port *out,
			    uint64_t now_ps)
{
	const unsigned int starved = outbox->priorities & ~out->backlog;

	if (starved == 0)
		return WEIR_NEVER;
	if ((starved & (~weir_pause_mask(&out->port.pause, now_ps) | out->stormed)) != 0)
		return outbox->retry_ps;
	return RTE_MAX(outbox->retry_ps, out->port.pause.change_ps);
}
