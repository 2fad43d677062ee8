/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/mq_port.h"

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

struct weir_adapter {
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

struct weir_adapter *weir_adapter_create(const struct weir_device *device,
					 const struct weir_clock *clock)
{
	struct weir_adapter *adapter = weir_alloc_lines(1, sizeof(*adapter));

	if (adapter == NULL)
		return NULL;
	adapter->device = device;
	adapter->hardware_pfc = device->queues.tx_groups > 1;
	adapter->lanes = weir_alloc_lines(device->queues.lanes, sizeof(*adapter->lanes));

	int rc = adapter->lanes != NULL ? 0 : -ENOMEM;

	for (; rc == 0 && adapter->lane_count < device->queues.lanes; adapter->lane_count++)
		rc = weir_lane_init(&adapter->lanes[adapter->lane_count], device,
				    adapter->lane_count, clock);
	if (rc == 0)
		return adapter;
	weir_adapter_destroy(adapter);
	return NULL;
}

void weir_adapter_destroy(struct weir_adapter *adapter)
{
	if (adapter == NULL)
		return;
	for (unsigned int i = 0; i < adapter->lane_count; i++)
		weir_lane_free(&adapter->lanes[i]);
	free(adapter->lanes);
	free(adapter);
}

void weir_adapter_attach(struct weir_adapter *adapter, struct weir_port *port)
{
	/* A switch's port stays from one play to the next, with its counts and its pauses. */
	if (port->attachment.nic_pauses)
		return;
	port->attachment.nic_pauses = adapter->hardware_pfc;
	/* A queue that is left unread holds its pause however late we are. */
	port->attachment.peer_holds = adapter->device->queues.rx_groups > 1;
	port->attachment.timestamps = adapter->device->timestamp_flag != 0;
	adapter->port = port;
	adapter->paused = 0;
	adapter->control_group = (unsigned int)__builtin_ctz(~port->lossless) % WEIR_PRIORITIES;
	if (adapter->hardware_pfc)
		weir_device_pauses(adapter->device, &adapter->at_attach);
	weir_adapter_count_pauses(adapter);
}

struct weir_lane *weir_adapter_lane(struct weir_adapter *adapter, unsigned int index)
{
	return &adapter->lanes[index];
}

uint64_t weir_adapter_stamped_frames(const struct weir_adapter *adapter)
{
	uint64_t frames = 0;

	for (unsigned int i = 0; i < adapter->lane_count; i++)
		frames += adapter->lanes[i].stamped_frames;
	return frames;
}

void weir_adapter_count_pauses(struct weir_adapter *adapter)
{
	const struct weir_pause_counts *base = &adapter->at_attach;
	struct weir_pause_counts counts;

	if (!adapter->hardware_pfc || !weir_device_pauses(adapter->device, &counts))
		return;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		adapter->rx_pauses[p] =
			counts.rx_frames[p] - RTE_MIN(base->rx_frames[p], counts.rx_frames[p]);
		adapter->tx_pauses[p] =
			counts.tx_frames[p] - RTE_MIN(base->tx_frames[p], counts.tx_frames[p]);
	}
	/* Pairs with the load in weir_adapter_poll(). */
	adapter->serial++;
}

/* They replace the node's own, since only the NIC knows what crossed the wire. */
static void put_pause_counts(const struct weir_adapter *adapter)
{
	struct weir_port *port = adapter->port;

	port->counters.pfc_rx_frames = port->counters.pfc_tx_frames = 0;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		port->priorities[p].xoff_rx_frames = adapter->rx_pauses[p];
		port->priorities[p].xoff_tx_frames = adapter->tx_pauses[p];
		port->counters.pfc_rx_frames += port->priorities[p].xoff_rx_frames;
		port->counters.pfc_tx_frames += port->priorities[p].xoff_tx_frames;
	}
}

void weir_adapter_settle(struct weir_adapter *adapter)
{
	if (!adapter->hardware_pfc)
		return;
	weir_adapter_count_pauses(adapter);
	put_pause_counts(adapter);
}

static void tell_node(struct weir_adapter *adapter)
{
	struct weir_port *port = adapter->port;
	const unsigned int begun = adapter->waiting_groups & ~adapter->paused;

	WEIR_FOR_EACH_BIT(p, adapter->waiting_groups ^ adapter->paused)
		weir_pause_set(&port->pause, p, (begun >> p & 1) != 0 ? UNTIL_LIFTED_PS : 0, 0,
			       adapter->now_ps);
	adapter->paused = adapter->waiting_groups;
	if (begun != 0 && port->node->ops->paused != NULL)
		port->node->ops->paused(port, adapter->now_ps);
}

static void drop_backlog(const struct weir_adapter *adapter, struct weir_backlog *backlog)
{
	for (unsigned int i = 0; i < backlog->count; i++)
		weir_port_drop(adapter->port, backlog->frames[i], WEIR_DROP_link_down,
			       WEIR_NO_PRIORITY);
	backlog->count = 0;
}

static inline void send_backlogs(struct weir_adapter *adapter, bool down)
{
	WEIR_FOR_EACH_BIT(group, adapter->waiting_groups) {
		WEIR_FOR_EACH_BIT(lane, adapter->waiting_lanes[group]) {
			struct weir_backlog *backlog = &adapter->backlogs[group][lane];

			if (unlikely(down))
				drop_backlog(adapter, backlog);
			else
				weir_lane_tx(&adapter->lanes[lane], group, backlog);
			if (backlog->count == 0)
				adapter->waiting_lanes[group] &= ~(1U << lane);
		}
		if (adapter->waiting_lanes[group] == 0)
			adapter->waiting_groups &= ~(1U << group);
	}
	if (adapter->hardware_pfc && adapter->waiting_groups != adapter->paused)
		tell_node(adapter);
}

void weir_adapter_poll(struct weir_adapter *adapter, bool down, uint64_t now_ps)
{
	const uint64_t serial = atomic_load_explicit(&adapter->serial, memory_order_acquire);

	adapter->now_ps = now_ps;
	send_backlogs(adapter, down);
	if (unlikely(serial != adapter->counted_serial)) {
		adapter->counted_serial = serial;
		put_pause_counts(adapter);
	}
}

unsigned int weir_adapter_rx(struct weir_adapter *adapter, struct rte_mbuf **frames,
			     uint64_t now_ps)
{
	const unsigned int groups = adapter->device->queues.rx_groups;
	const unsigned int inlets = groups * adapter->lane_count; /* a power of two */
	/* The node's wish holds through a stall, in which its last frame may have run out. */
	const unsigned int unread =
		groups > 1
			? (adapter->port->xoff.wanted | weir_pause_mask(&adapter->asked, now_ps)) &
				  adapter->port->lossless
			: 0;
	unsigned int count = 0;

	adapter->now_ps = now_ps;
	for (unsigned int i = 0; i < inlets && count + RX_STEP <= WEIR_BURST; i++) {
		const unsigned int inlet = adapter->next_inlet++ & (inlets - 1);
		const unsigned int group = inlet & (groups - 1);

		if ((unread >> group & 1) == 0)
			count +=
				weir_lane_rx(&adapter->lanes[inlet / groups], group, frames + count,
					     RTE_ALIGN_FLOOR(WEIR_BURST - count, RX_STEP), now_ps);
	}
	return count;
}

/* The frame goes to the NIC as well, for one that lets it out. */
static void note_pause(struct weir_adapter *adapter, struct rte_mbuf *frame)
{
	struct weir_pfc pfc;

	if (weir_pfc_read(weir_frame_data(frame), frame->data_len, &pfc) != WEIR_PAUSE_PFC)
		return;
	WEIR_FOR_EACH_BIT(p, pfc.enabled)
		weir_pause_set(&adapter->asked, p,
			       weir_pfc_quanta_to_ps(pfc.quanta[p], adapter->port->speed_bps), 0,
			       adapter->now_ps);
	put_pause_counts(adapter);
}

static inline unsigned int choose_group(struct weir_adapter *adapter, struct rte_mbuf *frame)
{
	const unsigned int type = weir_get16(weir_frame_data(frame) + WEIR_ETHER_TYPE_AT);
	const unsigned int priority = weir_frame_meta(frame)->priority;

	if (unlikely(type == WEIR_ETHER_MAC_CONTROL))
		note_pause(adapter, frame);
	else if (likely(type != WEIR_ETHER_LLDP && priority < WEIR_PRIORITIES))
		return priority;
	return adapter->control_group;
}

/* A UDP flow keeps to one lane, and so to its order. Everything else takes the first. */
static inline unsigned int choose_lane(const struct weir_adapter *adapter, struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;

	if (weir_parse(data, frame->data_len, frame->data_len, &headers) < WEIR_FRAME_UDP)
		return 0;

	/* The end of the destination address lies just before the ports, but for IPv4 options. */
	const uint64_t flow = weir_get64(data + headers.l4_at - 4);

	return (unsigned int)weir_mix64(flow) & (adapter->lane_count - 1);
}

unsigned int weir_adapter_tx(struct weir_adapter *adapter, struct rte_mbuf **frames,
			     unsigned int count)
{
	if (!adapter->hardware_pfc && adapter->waiting_groups != 0)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		const unsigned int group =
			adapter->hardware_pfc ? choose_group(adapter, frames[i]) : 0;
		const unsigned int lane =
			adapter->lane_count > 1 ? choose_lane(adapter, frames[i]) : 0;
		struct weir_backlog *backlog = &adapter->backlogs[group][lane];

		/* A backlog pauses its class, so only control frames can come to this. */
		if (unlikely(backlog->count == WEIR_DIM(backlog->frames))) {
			weir_port_drop(adapter->port, frames[i], WEIR_DROP_queue_limit,
				       WEIR_NO_PRIORITY);
			continue;
		}
		backlog->frames[backlog->count++] = frames[i];
		adapter->waiting_lanes[group] |= 1U << lane;
		adapter->waiting_groups |= 1U << group;
	}
	send_backlogs(adapter, false);
	return count;
}
