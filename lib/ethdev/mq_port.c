/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/mq_port.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/rng.h"
#include "base/single_writer.h"
#include "ethdev/pause_queues.h"
#include "wire/parse.h"
#include "wire/pfc.h"

/* The length of the pause that stands for a full transmit queue. We end it ourselves. */
#define UNTIL_LIFTED_PS (1000000 * WEIR_S)
/* Vector receive routines give nothing to a caller that asks for less. */
#define RX_STEP 8

_Static_assert(WEIR_MAX_NIC_QUEUES <= 8, "a group's NIC queues are the bits of a byte");

struct weir_mq_port {
	const struct weir_device *device;
	struct weir_port *port;
	/* If the port is divided: the weir_mq_port of its first shard and of the next, or NULL. */
	struct weir_mq_port *first;
	struct weir_mq_port *next;
	struct weir_nic_queue *nic_queues;
	unsigned int nic_queue_count;
	bool hardware_pfc;
	unsigned int control_group; /* for frames that no pause may stop */
	struct weir_pause_queues pause_queues; /* only the first shard sends pauses */
	uint64_t now_ps;
	uint64_t poll_ps;
	uint64_t last_poll_ps; /* since then the node has had a turn to renew its pauses */
	unsigned int next_rx_queue;
	uint8_t waiting_groups; /* a mask of the groups that have a backlog */
	uint8_t waiting_nic_queues[WEIR_PRIORITIES];
	uint8_t paused; /* the priorities that we have paused at the node */
	struct weir_pause asked; /* the pauses that the node has sent */
	uint64_t asked_ps; /* when it sent the last */
	uint64_t counted_serial;
	struct weir_backlog backlogs[WEIR_PRIORITIES][WEIR_MAX_NIC_QUEUES];

	/* With hardware PFC, for the port's other shards. Each is stored only when it changes. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint8_t published_waiting_groups;
	_Atomic uint8_t published_unread;

	/* Written by the main thread, which increments `serial` after it changes the counts. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t serial;
	_Atomic uint64_t rx_pauses[WEIR_PRIORITIES];
	_Atomic uint64_t tx_pauses[WEIR_PRIORITIES];
	struct weir_pause_counts at_attach;
};

struct weir_mq_port *weir_mq_port_create(const struct weir_device *device, unsigned int first,
					 unsigned int count, const struct weir_clock *clock)
{
	struct weir_mq_port *mq_port = weir_new_lines(1, sizeof(*mq_port));

	mq_port->device = device;
	mq_port->hardware_pfc = device->queues.tx_groups > 1;
	mq_port->nic_queues = weir_new_lines(count, sizeof(*mq_port->nic_queues));
	mq_port->nic_queue_count = count;
	if (first == 0)
		weir_pause_queues_init(&mq_port->pause_queues, device, clock);
	for (unsigned int i = 0; i < count; i++)
		weir_nic_queue_init(&mq_port->nic_queues[i], device, first + i, count > 1, clock);
	return mq_port;
}

void weir_mq_port_chain(struct weir_mq_port *earlier, struct weir_mq_port *mq_port)
{
	earlier->next = mq_port;
	mq_port->first = earlier->first ?: earlier;
}

void weir_mq_port_destroy(struct weir_mq_port *mq_port)
{
	if (mq_port == NULL)
		return;
	for (unsigned int i = 0; i < mq_port->nic_queue_count; i++)
		weir_nic_queue_free(&mq_port->nic_queues[i]);
	free(mq_port->nic_queues);
	free(mq_port);
}

void weir_mq_port_attach(struct weir_mq_port *mq_port, struct weir_port *port)
{
	/* A switch's port is kept from one trial to the next, with its counts and its pauses. */
	if (port->attachment.nic_pauses)
		return;
	port->attachment.nic_pauses = mq_port->hardware_pfc;
	/* A queue that is left unread holds its pause however late we are. */
	port->attachment.peer_holds = mq_port->device->queues.rx_groups > 1;
	/* With DCB its NIC is expected to make the pauses, unless the lab says that ours get out.
	 */
	port->attachment.drops_pauses = mq_port->device->drops_pauses ||
					(port->attachment.peer_holds && !port->spec->nic.sends_pfc);
	port->attachment.timestamps = mq_port->device->timestamp_flag != 0;
	port->attachment.launch_frames =
		mq_port->pause_queues.has_launch_times ? WEIR_LAUNCH_FRAMES : 0;
	mq_port->port = port;
	mq_port->paused = 0;
	mq_port->control_group = (unsigned int)__builtin_ctz(~port->lossless) % WEIR_PRIORITIES;
	if (mq_port->hardware_pfc)
		weir_device_pauses(mq_port->device, &mq_port->at_attach);
	weir_mq_port_count_pauses(mq_port);
}

struct weir_nic_queue *weir_mq_port_nic_queue(struct weir_mq_port *mq_port, unsigned int index)
{
	return &mq_port->nic_queues[index];
}

uint64_t weir_mq_port_stamped_frames(const struct weir_mq_port *mq_port)
{
	uint64_t frames = 0;

	for (unsigned int i = 0; i < mq_port->nic_queue_count; i++)
		frames += mq_port->nic_queues[i].stamped_frames;
	return frames;
}

void weir_mq_port_count_pauses(struct weir_mq_port *mq_port)
{
	const struct weir_pause_counts *base = &mq_port->at_attach;
	struct weir_pause_counts counts;

	if (!mq_port->hardware_pfc || mq_port->first != NULL ||
	    !weir_device_pauses(mq_port->device, &counts))
		return;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		mq_port->rx_pauses[p] =
			counts.rx_frames[p] - RTE_MIN(base->rx_frames[p], counts.rx_frames[p]);
		mq_port->tx_pauses[p] =
			counts.tx_frames[p] - RTE_MIN(base->tx_frames[p], counts.tx_frames[p]);
	}
	/* Pairs with the load in weir_mq_port_poll(). */
	mq_port->serial++;
}

/* Overwrites the port's PFC counters with the NIC's, which alone knows what crossed the wire. */
static void put_pause_counts(const struct weir_mq_port *mq_port)
{
	struct weir_port *port = mq_port->port;

	port->counters.pfc_rx_frames = port->counters.pfc_tx_frames = 0;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		port->priorities[p].xoff_rx_frames = mq_port->rx_pauses[p];
		port->priorities[p].xoff_tx_frames = mq_port->tx_pauses[p];
		port->counters.pfc_rx_frames += port->priorities[p].xoff_rx_frames;
		port->counters.pfc_tx_frames += port->priorities[p].xoff_tx_frames;
	}
}

void weir_mq_port_settle(struct weir_mq_port *mq_port)
{
	if (!mq_port->hardware_pfc)
		return;
	weir_mq_port_count_pauses(mq_port);
	put_pause_counts(mq_port);
}

/* A port's first shard counts its time paused, so any shard's full queue pauses that one too. */
static inline uint8_t backlogged_priorities(struct weir_mq_port *mq_port)
{
	uint8_t waiting = mq_port->waiting_groups;

	if (mq_port->first != NULL) {
		weir_publish_if_changed(&mq_port->published_waiting_groups, waiting);
		return waiting;
	}
	for (const struct weir_mq_port *other = mq_port->next; other != NULL; other = other->next)
		waiting |= atomic_load_explicit(&other->published_waiting_groups,
						memory_order_relaxed);
	return waiting;
}

static inline void pause_backlogged_priorities(struct weir_mq_port *mq_port)
{
	struct weir_port *port = mq_port->port;
	const uint8_t waiting = backlogged_priorities(mq_port);
	const unsigned int begun = waiting & ~mq_port->paused;

	WEIR_FOR_EACH_BIT(p, waiting ^ mq_port->paused)
		weir_pause_set(&port->pause, p, (begun >> p & 1) != 0 ? UNTIL_LIFTED_PS : 0, 0,
			       mq_port->now_ps);
	mq_port->paused = waiting;
	if (begun != 0 && port->node->ops->paused != NULL)
		port->node->ops->paused(port, mq_port->now_ps);
}

static void drop_backlog(const struct weir_mq_port *mq_port, struct weir_backlog *backlog)
{
	for (unsigned int i = 0; i < backlog->count; i++)
		weir_port_drop_tx(mq_port->port, backlog->frames[i], WEIR_DROP_link_down);
	backlog->count = 0;
}

static inline void send_backlogs(struct weir_mq_port *mq_port, bool down)
{
	WEIR_FOR_EACH_BIT(group, mq_port->waiting_groups) {
		WEIR_FOR_EACH_BIT(nic_queue, mq_port->waiting_nic_queues[group]) {
			struct weir_backlog *backlog = &mq_port->backlogs[group][nic_queue];

			if (unlikely(down))
				drop_backlog(mq_port, backlog);
			else
				weir_nic_queue_tx(&mq_port->nic_queues[nic_queue], group, backlog);
			if (backlog->count == 0)
				mq_port->waiting_nic_queues[group] &= ~(1U << nic_queue);
		}
		if (mq_port->waiting_nic_queues[group] == 0)
			mq_port->waiting_groups &= ~(1U << group);
	}
	if (mq_port->hardware_pfc)
		pause_backlogged_priorities(mq_port);
}

void weir_mq_port_poll(struct weir_mq_port *mq_port, bool down, uint64_t now_ps)
{
	const uint64_t serial = atomic_load_explicit(&mq_port->serial, memory_order_acquire);

	mq_port->last_poll_ps = mq_port->poll_ps;
	mq_port->now_ps = mq_port->poll_ps = now_ps;
	send_backlogs(mq_port, down);
	if (unlikely(serial != mq_port->counted_serial)) {
		mq_port->counted_serial = serial;
		put_pause_counts(mq_port);
	}
}

/* Those that the node has paused. Only a port's first shard sends pauses. */
static inline uint8_t unread_priorities(struct weir_mq_port *mq_port)
{
	if (mq_port->first != NULL)
		return atomic_load_explicit(&mq_port->first->published_unread,
					    memory_order_relaxed);

	/* A pause that ran out while we were stalled holds until the node has had its turn. */
	const uint64_t time_ps = RTE_MAX(mq_port->last_poll_ps, mq_port->asked_ps);
	const uint8_t unread =
		(mq_port->port->xoff.wanted | weir_pause_mask(&mq_port->asked, time_ps)) &
		mq_port->port->lossless;

	weir_publish_if_changed(&mq_port->published_unread, unread);
	return unread;
}

unsigned int weir_mq_port_rx(struct weir_mq_port *mq_port, struct rte_mbuf **frames,
			     uint64_t now_ps)
{
	const unsigned int groups = mq_port->device->queues.rx_groups;
	const unsigned int rx_queues = groups * mq_port->nic_queue_count; /* a power of two */
	const unsigned int unread = groups > 1 ? unread_priorities(mq_port) : 0;
	unsigned int count = 0;

	mq_port->now_ps = now_ps;
	for (unsigned int i = 0; i < rx_queues && count + RX_STEP <= WEIR_BURST; i++) {
		const unsigned int rx_queue = mq_port->next_rx_queue++ & (rx_queues - 1);
		const unsigned int group = rx_queue & (groups - 1);

		if ((unread >> group & 1) == 0)
			count += weir_nic_queue_rx(
				&mq_port->nic_queues[rx_queue / groups], group, frames + count,
				RTE_ALIGN_FLOOR(WEIR_BURST - count, RX_STEP), now_ps);
	}
	return count;
}

/* Notes a PFC frame from the node. It is still sent, in case the NIC lets it out. */
static void apply_own_pause(struct weir_mq_port *mq_port, struct rte_mbuf *frame)
{
	struct weir_pfc pfc;

	if (weir_pfc_read(weir_frame_data(frame), frame->data_len, &pfc) != WEIR_PAUSE_PFC)
		return;
	mq_port->asked_ps = mq_port->now_ps;
	WEIR_FOR_EACH_BIT(p, pfc.enabled)
		weir_pause_set(&mq_port->asked, p,
			       weir_port_quanta_to_ps(mq_port->port, pfc.quanta[p]), 0,
			       mq_port->now_ps);
	put_pause_counts(mq_port);
}

static inline unsigned int choose_group(struct weir_mq_port *mq_port, struct rte_mbuf *frame)
{
	const unsigned int type = weir_ether_type(weir_frame_data(frame));
	const unsigned int priority = weir_frame_meta(frame)->priority;

	if (unlikely(type == WEIR_ETHER_MAC_CONTROL))
		apply_own_pause(mq_port, frame);
	else if (likely(type != WEIR_ETHER_LLDP && priority < WEIR_PRIORITIES))
		return priority;
	return mq_port->control_group;
}

/* A UDP flow keeps to one NIC queue, and so to its order. Everything else takes the first. */
static inline unsigned int choose_nic_queue(const struct weir_mq_port *mq_port,
					    struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;

	if (weir_parse(data, frame->data_len, frame->data_len, &headers) < WEIR_FRAME_UDP)
		return 0;

	/* The end of the destination address, and the ports. */
	const uint32_t ip_bytes =
		headers.ether_type == WEIR_ETHER_IPV4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES;
	const uint64_t flow =
		(uint64_t)weir_get32(data + headers.l3_at + ip_bytes - sizeof(uint32_t)) << 32 |
		weir_get32(data + headers.l4_at);

	return (unsigned int)weir_mix64(flow) & (mq_port->nic_queue_count - 1);
}

static inline unsigned int send_in_order(struct weir_mq_port *mq_port, struct rte_mbuf **frames,
					 unsigned int count)
{
	if (!mq_port->hardware_pfc && mq_port->nic_queue_count == 1)
		return weir_nic_queue_write(mq_port->nic_queues, 0, frames, count);
	if (!mq_port->hardware_pfc && mq_port->waiting_groups != 0)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		const unsigned int group =
			mq_port->hardware_pfc ? choose_group(mq_port, frames[i]) : 0;
		const unsigned int nic_queue =
			mq_port->nic_queue_count > 1 ? choose_nic_queue(mq_port, frames[i]) : 0;
		struct weir_backlog *backlog = &mq_port->backlogs[group][nic_queue];

		/* A backlog pauses its class, so only control frames can come to this. */
		if (unlikely(backlog->count == WEIR_DIM(backlog->frames))) {
			weir_port_drop(mq_port->port, frames[i], WEIR_DROP_queue_limit,
				       WEIR_NO_PRIORITY);
			continue;
		}
		backlog->frames[backlog->count++] = frames[i];
		mq_port->waiting_nic_queues[group] |= 1U << nic_queue;
		mq_port->waiting_groups |= 1U << group;
	}
	send_backlogs(mq_port, false);
	return count;
}

uint64_t weir_mq_port_departure_ps(const struct weir_mq_port *mq_port, struct rte_mbuf *frame,
				   uint64_t now_ps)
{
	return weir_pause_queues_accept(frame) &&
			       weir_pause_queues_defer(&mq_port->pause_queues, frame, now_ps)
		       ? weir_frame_meta(frame)->launch_ps
		       : now_ps;
}

unsigned int weir_mq_port_tx(struct weir_mq_port *mq_port, struct rte_mbuf **frames,
			     unsigned int count, uint64_t now_ps)
{
	const bool has_pause_queue =
		mq_port->first == NULL && mq_port->device->queues.tx_pause != 0;
	unsigned int pauses = 0;

	mq_port->now_ps = now_ps;
	for (unsigned int i = 0; has_pause_queue && i < count; i++) {
		if (likely(!weir_pause_queues_accept(frames[i])))
			continue;
		if (!weir_pause_queues_send(&mq_port->pause_queues, frames[i], now_ps))
			return pauses;
		memmove(frames + pauses + 1, frames + pauses, (i - pauses) * sizeof(void *));
		pauses++;
	}
	if (unlikely(pauses > 0) && mq_port->hardware_pfc)
		put_pause_counts(mq_port);
	return pauses + send_in_order(mq_port, frames + pauses, count - pauses);
}
