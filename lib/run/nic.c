/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/nic.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/rng.h"
#include "wire/parse.h"
#include "wire/pfc.h"

/* A pause for a full queue lasts until we lift it. */
#define UNTIL_LIFTED_PS (1000000 * WEIR_S)
/* Vector receive routines give nothing to a caller that asks for less. */
#define RX_STEP 8

_Static_assert(WEIR_MAX_NIC_QUEUES <= 8, "a group's lanes are the bits of a byte");

struct weir_nic {
	const struct weir_device *device;
	struct weir_port *port;
	struct weir_lane *lanes;
	unsigned int lane_count;
	bool hardware_pfc;
	unsigned int control_group; /* for frames that no pause may stop */
	uint64_t now_ps;
	unsigned int next_inlet;
	uint8_t waiting_groups; /* that have a backlog */
	uint8_t waiting_lanes[WEIR_PRIORITIES];
	uint8_t paused; /* priorities, as the node was last told */
	struct weir_pause asked; /* what the node's own pause frames say */
	uint64_t counted_serial;
	struct weir_backlog backlogs[WEIR_PRIORITIES][WEIR_MAX_NIC_QUEUES];

	/* The main thread's. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t serial; /* counts up after the next two */
	_Atomic uint64_t rx_pauses[WEIR_PRIORITIES];
	_Atomic uint64_t tx_pauses[WEIR_PRIORITIES];
	struct weir_pause_counts at_attach;
};

struct weir_nic *weir_nic_create(const struct weir_device *device, const struct weir_clock *clock)
{
	struct weir_nic *nic = weir_alloc_lines(1, sizeof(*nic));

	if (nic == NULL)
		return NULL;
	nic->device = device;
	nic->hardware_pfc = device->queues.tx_groups > 1;
	nic->lanes = weir_alloc_lines(device->queues.lanes, sizeof(*nic->lanes));

	int rc = nic->lanes != NULL ? 0 : -ENOMEM;

	for (; rc == 0 && nic->lane_count < device->queues.lanes; nic->lane_count++)
		rc = weir_lane_init(&nic->lanes[nic->lane_count], device, nic->lane_count, clock);
	if (rc == 0)
		return nic;
	weir_nic_destroy(nic);
	return NULL;
}

void weir_nic_destroy(struct weir_nic *nic)
{
	if (nic == NULL)
		return;
	for (unsigned int i = 0; i < nic->lane_count; i++)
		weir_lane_free(&nic->lanes[i]);
	free(nic->lanes);
	free(nic);
}

void weir_nic_attach(struct weir_nic *nic, struct weir_port *port)
{
	/* A switch's port stays from one play to the next, with its counts and its pauses. */
	if (port->attachment.nic_pauses)
		return;
	port->attachment.nic_pauses = nic->hardware_pfc;
	/* A queue that is left unread holds its pause however late we are. */
	port->attachment.peer_holds = nic->device->queues.rx_groups > 1;
	port->attachment.timestamps = nic->device->timestamp_flag != 0;
	nic->port = port;
	nic->paused = 0;
	nic->control_group = (unsigned int)__builtin_ctz(~port->lossless) % WEIR_PRIORITIES;
	if (nic->hardware_pfc)
		weir_device_pauses(nic->device, &nic->at_attach);
	weir_nic_count_pauses(nic);
}

struct weir_lane *weir_nic_lane(struct weir_nic *nic, unsigned int index)
{
	return &nic->lanes[index];
}

uint64_t weir_nic_stamped_frames(const struct weir_nic *nic)
{
	uint64_t frames = 0;

	for (unsigned int i = 0; i < nic->lane_count; i++)
		frames += nic->lanes[i].stamped_frames;
	return frames;
}

void weir_nic_count_pauses(struct weir_nic *nic)
{
	const struct weir_pause_counts *base = &nic->at_attach;
	struct weir_pause_counts counts;

	if (!nic->hardware_pfc || !weir_device_pauses(nic->device, &counts))
		return;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		nic->rx_pauses[p] =
			counts.rx_frames[p] - RTE_MIN(base->rx_frames[p], counts.rx_frames[p]);
		nic->tx_pauses[p] =
			counts.tx_frames[p] - RTE_MIN(base->tx_frames[p], counts.tx_frames[p]);
	}
	/* Pairs with the load in weir_nic_poll(). */
	nic->serial++;
}

/* They replace the node's own, since only the NIC knows what crossed the wire. */
static void put_pause_counts(const struct weir_nic *nic)
{
	struct weir_port *port = nic->port;

	port->counters.pfc_rx_frames = port->counters.pfc_tx_frames = 0;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		port->priorities[p].xoff_rx_frames = nic->rx_pauses[p];
		port->priorities[p].xoff_tx_frames = nic->tx_pauses[p];
		port->counters.pfc_rx_frames += port->priorities[p].xoff_rx_frames;
		port->counters.pfc_tx_frames += port->priorities[p].xoff_tx_frames;
	}
}

void weir_nic_settle(struct weir_nic *nic)
{
	if (!nic->hardware_pfc)
		return;
	weir_nic_count_pauses(nic);
	put_pause_counts(nic);
}

static void tell_node(struct weir_nic *nic)
{
	struct weir_port *port = nic->port;
	const unsigned int begun = nic->waiting_groups & ~nic->paused;

	WEIR_FOR_EACH_BIT(p, nic->waiting_groups ^ nic->paused)
		weir_pause_set(&port->pause, p, (begun >> p & 1) != 0 ? UNTIL_LIFTED_PS : 0, 0,
			       nic->now_ps);
	nic->paused = nic->waiting_groups;
	if (begun != 0 && port->node->ops->paused != NULL)
		port->node->ops->paused(port, nic->now_ps);
}

static void drop_backlog(const struct weir_nic *nic, struct weir_backlog *backlog)
{
	for (unsigned int i = 0; i < backlog->count; i++)
		weir_port_drop(nic->port, backlog->frames[i], WEIR_DROP_link_down,
			       WEIR_NO_PRIORITY);
	backlog->count = 0;
}

static inline void send_backlogs(struct weir_nic *nic, bool down)
{
	WEIR_FOR_EACH_BIT(group, nic->waiting_groups) {
		WEIR_FOR_EACH_BIT(lane, nic->waiting_lanes[group]) {
			struct weir_backlog *backlog = &nic->backlogs[group][lane];

			if (unlikely(down))
				drop_backlog(nic, backlog);
			else
				weir_lane_tx(&nic->lanes[lane], group, backlog);
			if (backlog->count == 0)
				nic->waiting_lanes[group] &= ~(1U << lane);
		}
		if (nic->waiting_lanes[group] == 0)
			nic->waiting_groups &= ~(1U << group);
	}
	if (nic->hardware_pfc && nic->waiting_groups != nic->paused)
		tell_node(nic);
}

void weir_nic_poll(struct weir_nic *nic, bool down, uint64_t now_ps)
{
	const uint64_t serial = atomic_load_explicit(&nic->serial, memory_order_acquire);

	nic->now_ps = now_ps;
	send_backlogs(nic, down);
	if (unlikely(serial != nic->counted_serial)) {
		nic->counted_serial = serial;
		put_pause_counts(nic);
	}
}

unsigned int weir_nic_rx(struct weir_nic *nic, struct rte_mbuf **frames, uint64_t now_ps)
{
	const unsigned int groups = nic->device->queues.rx_groups;
	const unsigned int inlets = groups * nic->lane_count; /* a power of two */
	/* The node's wish holds through a stall, in which its last frame may have run out. */
	const unsigned int unread =
		groups > 1 ? (nic->port->xoff.wanted | weir_pause_mask(&nic->asked, now_ps)) &
				     nic->port->lossless
			   : 0;
	unsigned int count = 0;

	nic->now_ps = now_ps;
	for (unsigned int i = 0; i < inlets && count + RX_STEP <= WEIR_BURST; i++) {
		const unsigned int inlet = nic->next_inlet++ & (inlets - 1);
		const unsigned int group = inlet & (groups - 1);

		if ((unread >> group & 1) == 0)
			count += weir_lane_rx(&nic->lanes[inlet / groups], group, frames + count,
					      RTE_ALIGN_FLOOR(WEIR_BURST - count, RX_STEP), now_ps);
	}
	return count;
}

/* The frame goes to the NIC as well, for one that lets it out. */
static void note_pause(struct weir_nic *nic, struct rte_mbuf *frame)
{
	struct weir_pfc pfc;

	if (weir_pfc_read(weir_frame_data(frame), frame->data_len, &pfc) != WEIR_PAUSE_PFC)
		return;
	WEIR_FOR_EACH_BIT(p, pfc.enabled)
		weir_pause_set(&nic->asked, p,
			       weir_pfc_quanta_to_ps(pfc.quanta[p], nic->port->speed_bps), 0,
			       nic->now_ps);
	put_pause_counts(nic);
}

static inline unsigned int choose_group(struct weir_nic *nic, struct rte_mbuf *frame)
{
	const unsigned int type = weir_get16(weir_frame_data(frame) + WEIR_ETHER_TYPE_AT);
	const unsigned int priority = weir_frame_meta(frame)->priority;

	if (unlikely(type == WEIR_ETHER_MAC_CONTROL))
		note_pause(nic, frame);
	else if (likely(type != WEIR_ETHER_LLDP && priority < WEIR_PRIORITIES))
		return priority;
	return nic->control_group;
}

/* A UDP flow keeps to one lane, and so to its order. Everything else takes the first. */
static inline unsigned int choose_lane(const struct weir_nic *nic, struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;

	if (weir_parse(data, frame->data_len, frame->data_len, &headers) < WEIR_FRAME_UDP)
		return 0;

	/* The end of the destination address lies just before the ports, but for IPv4 options. */
	const uint64_t flow = weir_get64(data + headers.l4_at - 4);

	return (unsigned int)weir_mix64(flow) & (nic->lane_count - 1);
}

unsigned int weir_nic_tx(struct weir_nic *nic, struct rte_mbuf **frames, unsigned int count)
{
	if (!nic->hardware_pfc && nic->waiting_groups != 0)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		const unsigned int group = nic->hardware_pfc ? choose_group(nic, frames[i]) : 0;
		const unsigned int lane = nic->lane_count > 1 ? choose_lane(nic, frames[i]) : 0;
		struct weir_backlog *backlog = &nic->backlogs[group][lane];

		/* A backlog pauses its class, so only control frames can come to this. */
		if (unlikely(backlog->count == WEIR_DIM(backlog->frames))) {
			weir_port_drop(nic->port, frames[i], WEIR_DROP_queue_limit,
				       WEIR_NO_PRIORITY);
			continue;
		}
		backlog->frames[backlog->count++] = frames[i];
		nic->waiting_lanes[group] |= 1U << lane;
		nic->waiting_groups |= 1U << group;
	}
	send_backlogs(nic, false);
	return count;
}
