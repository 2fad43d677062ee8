/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/handoff.h"

#include <stdlib.h>

#include <rte_ring.h>

#include "base/alloc.h"
#include "base/single_writer.h"
#include "port/ring.h"
#include "switch/router.h"
#include "switch/shards.h"

#define FRAME_SLOTS 512
#define ADDRESS_SLOTS 256
/* A worker that has admitted nothing for this long hands back its leases. */
#define IDLE_PS (10 * WEIR_US)

/* From one worker to another. The sender writes the first part, and the receiver the second. */
struct channel {
	_Alignas(RTE_CACHE_LINE_SIZE) struct rte_ring *frames;
	struct rte_ring *addresses;
	/* By the receiver's port and priority. They only grow, and wrap; a stale one is safe. */
	_Atomic uint32_t (*released_cells)[WEIR_PRIORITIES];
	/* Changes when any of them does. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t version;

	_Alignas(RTE_CACHE_LINE_SIZE) uint32_t (*seen_cells)[WEIR_PRIORITIES];
	uint32_t seen_version;
};

struct weir_handoff {
	struct weir_switch_worker *worker;
	struct channel *channels; /* to each worker */
	/* From each worker. To look them up there would take cache lines that it keeps writing. */
	struct channel **inbound;
	struct weir_fifo *outboxes; /* for each worker: frames that are not in its ring yet */
	uint32_t (*owed_cells)[WEIR_PRIORITIES]; /* by ingress: released, and not yet published */
	uint8_t *owed_priorities; /* by ingress */
	uint16_t *owed_ingresses; /* the ingresses that have any */
	unsigned int owed_count;
};

static void create_end(struct weir_switch_worker *worker)
{
	const struct weir_switch *sw = worker->sw;
	struct weir_handoff *handoff = weir_new_lines(1, sizeof(*handoff));

	worker->handoff = handoff;

	handoff->worker = worker;
	handoff->channels = weir_new_lines(sw->worker_count, sizeof(*handoff->channels));
	handoff->inbound = weir_new_lines(sw->worker_count, sizeof(struct channel *));
	handoff->outboxes = weir_new_lines(sw->worker_count, sizeof(*handoff->outboxes));
	handoff->owed_cells = weir_new_lines(sw->port_count, sizeof(*handoff->owed_cells));
	handoff->owed_priorities =
		weir_new_lines(sw->port_count, sizeof(*handoff->owed_priorities));
	handoff->owed_ingresses = weir_new_lines(sw->port_count, sizeof(*handoff->owed_ingresses));

	for (unsigned int w = 0; w < sw->worker_count; w++) {
		struct channel *channel = &handoff->channels[w];

		if (w == worker->index)
			continue;
		channel->frames = weir_ring_create(FRAME_SLOTS, sizeof(struct rte_mbuf *));
		channel->addresses =
			weir_ring_create(ADDRESS_SLOTS, sizeof(struct weir_learn_event));
		channel->released_cells =
			weir_new_lines(sw->port_count, sizeof(*channel->released_cells));
		channel->seen_cells = weir_new_lines(sw->port_count, sizeof(*channel->seen_cells));
	}
}

void weir_handoff_create(struct weir_switch *sw)
{
	for (unsigned int w = 0; w < sw->worker_count; w++)
		create_end(&sw->workers[w]);
	for (unsigned int w = 0; w < sw->worker_count; w++) {
		for (unsigned int from = 0; from < sw->worker_count; from++)
			sw->workers[w].handoff->inbound[from] =
				&sw->workers[from].handoff->channels[w];
	}
}

static void destroy_end(struct weir_handoff *handoff)
{
	struct weir_pool *pool = handoff->worker->node.pool;

	for (unsigned int w = 0; w < handoff->worker->sw->worker_count; w++) {
		weir_pool_put_fifo(pool, &handoff->outboxes[w]);
		weir_ring_destroy_with_frames(handoff->channels[w].frames, pool);
		free(handoff->channels[w].addresses);
		free(handoff->channels[w].released_cells);
		free(handoff->channels[w].seen_cells);
	}
	free(handoff->channels);
	free(handoff->inbound);
	free(handoff->outboxes);
	free(handoff->owed_cells);
	free(handoff->owed_priorities);
	free(handoff->owed_ingresses);
	free(handoff);
}

void weir_handoff_destroy(struct weir_switch *sw)
{
	for (unsigned int w = 0; w < sw->worker_count; w++) {
		if (sw->workers[w].handoff != NULL)
			destroy_end(sw->workers[w].handoff);
		sw->workers[w].handoff = NULL;
	}
}

void weir_handoff_send(struct weir_handoff *handoff, unsigned int to_worker,
		       struct weir_fifo frames)
{
	WEIR_DEBUG_ASSERT(to_worker != handoff->worker->index);
	weir_fifo_append(&handoff->outboxes[to_worker], frames);
}

void weir_handoff_release(struct weir_handoff *handoff, unsigned int ingress, unsigned int priority,
			  uint32_t cells)
{
	WEIR_DEBUG_ASSERT(handoff->worker->sw->port_config[ingress].worker !=
			  handoff->worker->index);
	if (handoff->owed_priorities[ingress] == 0)
		handoff->owed_ingresses[handoff->owed_count++] = (uint16_t)ingress;
	handoff->owed_priorities[ingress] |= 1U << priority;
	handoff->owed_cells[ingress][priority] += cells;
}

bool weir_handoff_announce(struct weir_handoff *handoff, const struct weir_learn_event *learn_event)
{
	bool heard = true;

	for (unsigned int w = 0; w < handoff->worker->sw->worker_count; w++) {
		if (w != handoff->worker->index &&
		    rte_ring_sp_enqueue_bulk_elem(handoff->channels[w].addresses, learn_event,
						  sizeof(*learn_event), 1, NULL) == 0)
			heard = false;
	}
	return heard;
}

/* Returns whether the outbox is empty. */
static bool publish_frames(struct weir_fifo *outbox, struct rte_ring *ring)
{
	while (!weir_fifo_is_empty(outbox)) {
		struct rte_mbuf *frames[WEIR_BURST];
		unsigned int room = RTE_MIN(weir_ring_room(ring), (unsigned int)WEIR_BURST);
		unsigned int count = 0;

		if (room == 0)
			return false;
		while (count < room && !weir_fifo_is_empty(outbox))
			frames[count++] = weir_fifo_pop(outbox);
		rte_ring_sp_enqueue_bulk(ring, (void **)frames, count, NULL);
	}
	return true;
}

static void publish_releases(struct weir_handoff *handoff)
{
	while (handoff->owed_count > 0) {
		unsigned int ingress = handoff->owed_ingresses[--handoff->owed_count];
		struct channel *channel =
			&handoff->channels[handoff->worker->sw->port_config[ingress].worker];

		WEIR_FOR_EACH_BIT(p, handoff->owed_priorities[ingress]) {
			weir_publish_more(&channel->released_cells[ingress][p],
					  handoff->owed_cells[ingress][p]);
			handoff->owed_cells[ingress][p] = 0;
		}
		handoff->owed_priorities[ingress] = 0;
		/* Pairs with the acquire in take_releases(). */
		weir_publish_more(&channel->version, 1);
	}
}

static void take_releases(struct weir_switch_worker *worker, struct channel *channel)
{
	struct weir_switch *sw = worker->sw;
	/* Pairs with the release in publish_releases(). */
	uint32_t version = atomic_load_explicit(&channel->version, memory_order_acquire);

	if (version == channel->seen_version)
		return;
	channel->seen_version = version;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		if (sw->port_config[i].worker != worker->index)
			continue;
		WEIR_FOR_EACH_BIT(p, sw->lossless) {
			uint32_t released = atomic_load_explicit(&channel->released_cells[i][p],
								 memory_order_acquire);
			uint32_t cells = released - channel->seen_cells[i][p];

			if (unlikely(sw->ports[i].port.next_shard != NULL))
				cells -= weir_shards_write_off(&sw->ports[i], p, cells);
			weir_group_refund(&worker->buffer, &sw->ports[i].classes[p].limits,
					  &sw->ports[i].groups[p], cells);
			channel->seen_cells[i][p] = released;
		}
	}
}

void weir_handoff_take_releases(struct weir_switch_worker *worker)
{
	for (unsigned int w = 0; w < worker->sw->worker_count; w++) {
		if (w != worker->index)
			take_releases(worker, worker->handoff->inbound[w]);
	}
}

static void take_addresses(struct weir_switch_worker *worker, struct channel *channel,
			   uint64_t now_ps)
{
	struct weir_learn_event entries[ADDRESS_SLOTS];
	unsigned int count = rte_ring_sc_dequeue_burst_elem(
		channel->addresses, entries, sizeof(entries[0]), ADDRESS_SLOTS, NULL);

	for (unsigned int i = 0; i < count; i++) {
		if (!entries[i].is_mac)
			weir_discovery_learn(worker, &entries[i].neighbour, now_ps);
		else
			weir_mac_table_store(&worker->macs, &entries[i].mac, now_ps);
	}
}

/* Takes all that there is, paused or not, so that one class cannot block another here. */
static void take_frames(struct weir_switch_worker *worker, struct channel *channel, uint64_t now_ps)
{
	struct rte_mbuf *frames[FRAME_SLOTS];
	unsigned int count =
		rte_ring_sc_dequeue_burst(channel->frames, (void **)frames, FRAME_SLOTS, NULL);

	/* An answer to these frames must find the addresses that were announced before them. */
	take_addresses(worker, channel, now_ps);
	if (count > 0)
		worker->busy_ps = now_ps;
	if (unlikely(worker->divided_ports != NULL) && count > 0)
		weir_shards_charge(worker);
	for (unsigned int at = 0, taken; at < count; at += taken) {
		taken = weir_ring_next_frames(frames, at, count, false);
		weir_enqueue(worker, frames + at, taken);
	}
	weir_finish_admission(worker);
}

/* Each of these is a cache miss if the other worker has been busy, so they had better overlap. */
static void prefetch_channels(const struct weir_handoff *handoff, unsigned int from)
{
	const struct channel *inbound = handoff->inbound[from];

	rte_prefetch0(&inbound->frames->prod);
	rte_prefetch0(&inbound->version);
	rte_prefetch0(inbound->released_cells);
	rte_prefetch0(&handoff->channels[from].frames->cons);
}

void weir_handoff_step(struct weir_switch_worker *worker, uint64_t now_ps)
{
	struct weir_handoff *handoff = worker->handoff;
	const struct weir_switch *sw = worker->sw;

	worker->node.congested = false;
	for (unsigned int w = 0; w < sw->worker_count; w++) {
		struct channel *inbound = handoff->inbound[w];

		if (w == worker->index)
			continue;
		prefetch_channels(handoff, w);
		if (!publish_frames(&handoff->outboxes[w], handoff->channels[w].frames))
			worker->node.congested = true;
		take_frames(worker, inbound, now_ps);
		take_releases(worker, inbound);
	}
	publish_releases(handoff);

	bool idle = now_ps - worker->busy_ps > IDLE_PS;

	weir_lease_settle(&worker->buffer.shared, idle);
	if (worker->buffer.has_headroom_pool)
		weir_lease_settle(&worker->buffer.headroom, idle);
	weir_resume_peers(worker);
}
