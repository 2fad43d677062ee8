/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch port's receive side: check, classify, forward. */
#include "switch/bridge.h"
#include "switch/router.h"

static __rte_always_inline void wire_forward(const struct weir_arrival *arrival,
					     struct rte_mbuf *frame, struct weir_parsed parsed)
{
	const struct weir_switch *sw = arrival->worker->sw;
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	meta->egress = arrival->in->index ^ 1;
	if (unlikely(!sw->spec->pass.lldp) &&
	    weir_ether_type(weir_frame_data(frame)) == WEIR_ETHER_LLDP) {
		arrival->in->port.counters.filtered_frames++;
		weir_pool_put(arrival->in->port.node->pool, frame);
	} else if (unlikely(parsed.packet_bytes > sw->port_config[meta->egress].mtu_bytes))
		weir_port_drop(&arrival->in->port, frame, WEIR_DROP_egress_mtu, meta->priority);
	else if (unlikely(!sw->port_config[meta->egress].linked))
		weir_port_drop(&arrival->in->port, frame, WEIR_DROP_no_link, meta->priority);
	else
		weir_admit(arrival->worker, frame);
}

/* A wire that passes pauses sends them on at the highest priority. */
static void receive_control(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			    uint32_t bytes)
{
	struct weir_port *port = &arrival->in->port;

	if (arrival->worker->sw->spec->pass.pfc) {
		const struct weir_parsed parsed = weir_classify(arrival, frame, bytes);

		weir_frame_meta(frame)->priority = WEIR_PRIORITIES - 1;
		wire_forward(arrival, frame, parsed);
		return;
	}
	weir_port_receive_control(port, frame, arrival->now_ps);
	weir_pool_put(port->node->pool, frame);
	weir_watchdog_arm(arrival->worker, arrival->now_ps);
}

/* Classifies the frame and returns true, or takes it over if it goes no further. */
static __rte_always_inline bool check(const struct weir_arrival *arrival, struct rte_mbuf *frame,
				      uint32_t bytes, struct weir_parsed *parsed)
{
	struct weir_port *port = &arrival->in->port;

	if (unlikely(bytes < WEIR_ETHER_BYTES || bytes > arrival->port_config->max_frame_bytes)) {
		weir_port_drop(port, frame,
			       bytes < WEIR_ETHER_BYTES ? WEIR_DROP_malformed : WEIR_DROP_oversize,
			       WEIR_NO_PRIORITY);
		return false;
	}
	if (unlikely(weir_ether_type(weir_frame_data(frame)) == WEIR_ETHER_MAC_CONTROL)) {
		receive_control(arrival, frame, bytes);
		return false;
	}
	*parsed = weir_classify(arrival, frame, bytes);

	const unsigned int priority = weir_frame_meta(frame)->priority;

	if (unlikely(parsed->packet_bytes > arrival->port_config->mtu_bytes))
		weir_port_drop(port, frame, WEIR_DROP_oversize, priority);
	else if (unlikely((arrival->in->shut >> priority & 1) != 0))
		weir_port_drop(port, frame, WEIR_DROP_watchdog_ingress, priority);
	else
		return true;
	return false;
}

/* Compiled once for each mode. Returns the frames' bytes. */
static __rte_always_inline uint64_t receive(const struct weir_arrival *arrival,
					    struct rte_mbuf **frames, unsigned int count,
					    enum weir_switch_mode mode)
{
	struct weir_routed routed[WEIR_BURST], *next = routed;
	uint64_t total_bytes = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const uint32_t bytes = weir_frame_bytes(frame);
		struct weir_parsed parsed;

		total_bytes += bytes;
		if (unlikely(!check(arrival, frame, bytes, &parsed)))
			continue;
		if (mode == WEIR_MODE_BRIDGE) {
			weir_bridge_forward(arrival, frame, parsed);
		} else if (mode == WEIR_MODE_WIRE) {
			wire_forward(arrival, frame, parsed);
		} else {
			next->frame = frame;
			next++->parsed = parsed;
		}
	}
	if (next > routed)
		weir_router_receive(arrival, routed, (unsigned int)(next - routed));
	return total_bytes;
}

bool weir_switch_is_lossless(struct weir_port *port, struct rte_mbuf *frame)
{
	if (frame->data_len < WEIR_ETHER_BYTES || weir_frame_is_mac_control(frame))
		return false;

	const struct weir_arrival arrival = weir_arrival_at(weir_switch_worker_of(port->node),
							    weir_switch_port_of(port)->index, 0);

	weir_classify(&arrival, frame, frame->data_len);
	return weir_frame_meta(frame)->lossless;
}

void weir_switch_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(port->node);
	struct weir_switch_port *in = weir_switch_port_of(port);
	const enum weir_switch_mode mode = worker->sw->spec->mode;
	const struct weir_arrival arrival = weir_arrival_at(worker, in->index, now_ps);

	worker->busy_ps = now_ps;
	for (unsigned int i = 0; i < count; i++) {
		rte_prefetch0(weir_frame_data(frames[i]));
		rte_prefetch0(weir_frame_meta(frames[i]));
	}
	if (mode == WEIR_MODE_BRIDGE)
		port->counters.rx_bytes += receive(&arrival, frames, count, WEIR_MODE_BRIDGE);
	else if (mode == WEIR_MODE_ROUTER)
		port->counters.rx_bytes += receive(&arrival, frames, count, WEIR_MODE_ROUTER);
	else
		port->counters.rx_bytes += receive(&arrival, frames, count, WEIR_MODE_WIRE);
	port->counters.rx_frames += count;
	weir_finish_admission(worker);
	/* A frame that was dropped may have asked for a pause that no release will follow. */
	if (unlikely(port->xoff.wanted != port->xoff.told))
		weir_resume_peers(worker);
}
