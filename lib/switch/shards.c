/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/shards.h"

#include "base/alloc.h"
#include "base/single_writer.h"
#include "port/ring.h"
#include "port/shim.h"
#include "switch/admission.h"
#include "switch/handoff.h"

/* A device's slack has so many frames for each queue, which the further shards' windows share. */
#define QUEUE_SLACK_FRAMES 256

/* A further shard. Its counts only grow, and wrap. */
struct shard {
	struct weir_switch_port in;
	struct weir_shim shim;
	struct weir_divided_port *whole;
	struct rte_ring *pauses; /* as in its account */
	uint32_t window_frames; /* how far it may be ahead of the first shard */
	uint32_t seen_charged_frames;

	/* Written by its own worker. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t received_frames;
	_Atomic uint32_t admitted_cells[WEIR_PRIORITIES];
	_Atomic uint16_t egresses[WEIR_PRIORITIES]; /* of the last frame, to blame for a pause */

	/* Written by the first shard's worker: how many of the received frames it has seen to. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t charged_frames;
};

/* The first shard's shim. Its worker writes all of this. */
struct weir_divided_port {
	struct weir_shim shim;
	struct weir_divided_port *next; /* of the same worker */
	unsigned int account_count; /* one for each further shard */
	struct account {
		struct shard *shard;
		struct rte_ring *pauses; /* the MAC control frames that it has received */
		uint32_t frames; /* of its received_frames and admitted_cells: those charged */
		uint32_t cells[WEIR_PRIORITIES];
	} accounts[WEIR_MAX_NIC_QUEUES - 1];
	uint32_t frame_cells; /* of the port's longest frame */
	uint8_t overflows[WEIR_PRIORITIES]; /* why cells last found no room in the headroom */

	/* For the further shards. These are stored only when they change. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint8_t shut; /* as in weir_switch_port */
	_Atomic uint8_t drops[WEIR_PRIORITIES]; /* the enum weir_drop of frames that come now */
};

enum weir_drop weir_shard_admit(struct weir_switch_worker *worker,
				const struct weir_frame_meta *meta, uint32_t cells)
{
	struct shard *shard = WEIR_CONTAINER(worker->shards[meta->ingress], struct shard, in);
	const enum weir_drop drop =
		atomic_load_explicit(&shard->whole->drops[meta->priority], memory_order_relaxed);

	if (unlikely(drop != WEIR_NO_DROP))
		return drop;
	atomic_store_explicit(&shard->egresses[meta->priority], meta->egress, memory_order_relaxed);
	weir_publish_more(&shard->admitted_cells[meta->priority], cells);
	return WEIR_NO_DROP;
}

/* Stops the worker receiving if one more burst could pass the window. Its next step clears that. */
static void keep_to_window(struct shard *shard, uint32_t received_frames)
{
	if (likely(received_frames - shard->seen_charged_frames <=
		   shard->window_frames - WEIR_BURST))
		return;
	shard->seen_charged_frames =
		atomic_load_explicit(&shard->charged_frames, memory_order_acquire);
	if (received_frames - shard->seen_charged_frames > shard->window_frames - WEIR_BURST)
		shard->in.port.node->congested = true;
}

/* A NIC seldom puts a pause frame in any queue but its first, but it may. */
static void receive(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps)
{
	struct shard *shard = WEIR_CONTAINER(shim, struct shard, shim);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (likely(!weir_frame_is_mac_control(frames[i])))
			frames[kept++] = frames[i];
		else if (rte_ring_sp_enqueue(shard->pauses, frames[i]) != 0)
			weir_port_drop_rx(shim->port, frames[i], WEIR_DROP_queue_limit);
	}
	weir_shim_pass(shim, frames, kept, now_ps);
	keep_to_window(shard, weir_publish_more(&shard->received_frames, count));
}

static unsigned int send_nothing(__rte_unused struct weir_shim *shim,
				 __rte_unused struct rte_mbuf **frames,
				 __rte_unused unsigned int max, __rte_unused uint64_t now_ps)
{
	return 0;
}

static void step_shard(struct weir_shim *shim, __rte_unused uint64_t now_ps)
{
	struct shard *shard = WEIR_CONTAINER(shim, struct shard, shim);

	shard->in.shut = atomic_load_explicit(&shard->whole->shut, memory_order_relaxed);
	keep_to_window(shard, atomic_load_explicit(&shard->received_frames, memory_order_relaxed));
}

/*
 * Charges cells as frames of the longest size would be. The frames have gone on already, so those
 * that the headroom cannot hold are kept outside the buffer, and make the run invalid.
 */
static void charge(struct weir_switch_worker *worker, struct weir_divided_port *whole,
		   struct weir_frame_meta meta, uint32_t cells)
{
	struct weir_switch_port *in = weir_switch_port_of(whole->shim.port);
	const struct weir_limits *limits = &in->classes[meta.priority].limits;
	struct weir_group *group = &in->groups[meta.priority];

	if (likely(weir_buffer_charge_all(&worker->buffer, limits, &group->cells, cells)))
		return;
	for (; cells > 0; cells -= meta.cells) {
		meta.cells = (uint16_t)RTE_MIN(cells, whole->frame_cells);
		if (weir_buffer_charge(&worker->buffer, limits, &group->cells, meta.cells) ==
		    WEIR_NO_DROP)
			continue;

		const enum weir_drop drop = weir_admit_to_headroom(worker, in, &meta);

		if (drop != WEIR_NO_DROP) {
			group->late_cells += meta.cells;
			in->port.lateness.kept_overflows++;
			whole->overflows[meta.priority] = (uint8_t)drop;
		}
	}
}

static void charge_account(struct weir_switch_worker *worker, struct weir_divided_port *whole,
			   struct account *account)
{
	const struct shard *shard = account->shard;

	WEIR_FOR_EACH_BIT(p, whole->shim.port->lossless) {
		const uint32_t cells =
			atomic_load_explicit(&shard->admitted_cells[p], memory_order_acquire);

		if (cells == account->cells[p])
			continue;

		const struct weir_frame_meta meta = {
			.ingress = weir_switch_port_of(whole->shim.port)->index,
			.egress = atomic_load_explicit(&shard->egresses[p], memory_order_relaxed),
			.priority = (uint8_t)p,
			.egress_priority = (uint8_t)p,
			.lossless = true,
		};

		charge(worker, whole, meta, cells - account->cells[p]);
		account->cells[p] = cells;
	}
}

uint32_t weir_shards_write_off(struct weir_switch_port *in, unsigned int priority, uint32_t cells)
{
	struct weir_divided_port *whole =
		WEIR_CONTAINER(in->port.shims, struct weir_divided_port, shim);
	uint32_t left = cells;

	for (unsigned int i = 0; i < whole->account_count && left > 0; i++) {
		struct account *account = &whole->accounts[i];
		const uint32_t admitted = atomic_load_explicit(
			&account->shard->admitted_cells[priority], memory_order_acquire);
		const uint32_t part = RTE_MIN(admitted - account->cells[priority], left);

		account->cells[priority] += part;
		left -= part;
	}
	return cells - left;
}

void weir_shards_charge(struct weir_switch_worker *worker)
{
	weir_handoff_take_releases(worker);
	for (struct weir_divided_port *whole = worker->divided_ports; whole != NULL;
	     whole = whole->next) {
		for (unsigned int i = 0; i < whole->account_count; i++)
			charge_account(worker, whole, &whole->accounts[i]);
	}
}

/* Why the priority's frames that arrive now are dropped, or WEIR_NO_DROP. */
static enum weir_drop drop_reason(const struct weir_divided_port *whole, unsigned int priority)
{
	const struct weir_group *group = &weir_switch_port_of(whole->shim.port)->groups[priority];

	if (unlikely(group->late_cells > 0))
		return whole->overflows[priority];
	return group->headroom_cells > 0 && group->headroom_cells + whole->frame_cells >
						    group->max_headroom_cells
		       ? WEIR_DROP_headroom_full
		       : WEIR_NO_DROP;
}

static void take_pauses(struct weir_shim *shim, struct rte_ring *ring, uint64_t now_ps)
{
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int count;

	while ((count = rte_ring_sc_dequeue_burst(ring, (void **)frames, WEIR_BURST, NULL)) > 0)
		weir_shim_pass(shim, frames, count, now_ps);
}

/* Workers do not wake each other, so this runs on every pass. */
static void step_first(struct weir_shim *shim, uint64_t now_ps)
{
	struct weir_divided_port *whole = WEIR_CONTAINER(shim, struct weir_divided_port, shim);
	struct weir_switch_worker *worker = weir_switch_worker_of(shim->port->node);
	uint32_t received_frames[WEIR_MAX_NIC_QUEUES] = {0};

	for (unsigned int i = 0; i < whole->account_count; i++) {
		struct account *account = &whole->accounts[i];

		received_frames[i] = atomic_load_explicit(&account->shard->received_frames,
							  memory_order_acquire);
		if (received_frames[i] == account->frames)
			continue;
		worker->busy_ps = now_ps;
		weir_handoff_take_releases(worker);
		charge_account(worker, whole, account);
		take_pauses(shim, account->pauses, now_ps);
	}
	weir_publish_if_changed(&whole->shut, weir_switch_port_of(shim->port)->shut);
	WEIR_FOR_EACH_BIT(p, shim->port->lossless)
		weir_publish_if_changed(&whole->drops[p], (uint8_t)drop_reason(whole, p));
	/* Last, so that a shard whose window opens also sees that the headroom is full. */
	for (unsigned int i = 0; i < whole->account_count; i++) {
		struct account *account = &whole->accounts[i];

		if (received_frames[i] != account->frames)
			atomic_store_explicit(&account->shard->charged_frames, received_frames[i],
					      memory_order_release);
		account->frames = received_frames[i];
	}
}

/* The further shards go with the first, so their own shims need no `destroy`. */
static void destroy(struct weir_shim *shim)
{
	struct weir_divided_port *whole = WEIR_CONTAINER(shim, struct weir_divided_port, shim);

	shim->port->next_shard = NULL;
	for (unsigned int i = 0; i < whole->account_count; i++) {
		weir_ring_destroy_with_frames(whole->accounts[i].pauses, shim->port->node->pool);
		free(whole->accounts[i].shard);
	}
	free(whole);
}

static struct shard *create_shard(struct weir_switch_worker *worker,
				  struct weir_divided_port *whole, const struct weir_lab *lab)
{
	static const struct weir_shim_ops ops = {
		.kind = WEIR_SHIM_SHARD,
		.rx = receive,
		.tx = send_nothing,
		.step = step_shard,
	};
	const struct weir_switch_port *first = weir_switch_port_of(whole->shim.port);
	struct shard *shard = weir_new_lines(1, sizeof(*shard));

	weir_port_init(&shard->in.port, &worker->node, lab, first->port.spec - lab->ports);
	weir_shim_insert(&shard->shim, &ops, &shard->in.port);
	shard->shim.step_ps = 0;
	shard->in.index = first->index;
	shard->whole = whole;
	shard->window_frames =
		QUEUE_SLACK_FRAMES * (whole->account_count + 1) / whole->account_count;
	shard->pauses = weir_ring_create(shard->window_frames, sizeof(struct rte_mbuf *));
	if (worker->shards == NULL)
		worker->shards =
			weir_new_lines(worker->sw->port_count, sizeof(struct weir_switch_port *));
	worker->shards[first->index] = &shard->in;
	return shard;
}

void weir_shards_create(struct weir_switch *sw, unsigned int port, const struct weir_lab *lab,
			const struct weir_switch_port_options *options)
{
	static const struct weir_shim_ops ops = {
		.kind = WEIR_SHIM_SHARD,
		.step = step_first,
		.steps_when_congested = true,
		.destroy = destroy,
	};
	struct weir_switch_worker *worker = &sw->workers[options->worker];
	struct weir_divided_port *whole = weir_new_lines(1, sizeof(*whole));
	struct weir_port *last = &sw->ports[port].port;

	weir_shim_insert(&whole->shim, &ops, last);
	whole->shim.step_ps = 0;
	whole->account_count = options->shard_count - 1;
	whole->next = worker->divided_ports;
	worker->divided_ports = whole;
	whole->frame_cells = weir_switch_cells(sw, sw->port_config[port].max_frame_bytes);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		whole->drops[p] = WEIR_NO_DROP;
	for (unsigned int i = 1; i < options->shard_count; i++) {
		struct shard *shard =
			create_shard(&sw->workers[options->shard_workers[i]], whole, lab);

		whole->accounts[i - 1] = (struct account){.shard = shard, .pauses = shard->pauses};
		last = last->next_shard = &shard->in.port;
	}
}
