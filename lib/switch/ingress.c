/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch port's receive side: check, classify, forward. */
#include "switch/bridge.h"
#include "switch/lag.h"
#include "switch/router.h"

__rte_noinline void weir_arrival_filter(const struct weir_arrival *arrival, struct rte_mbuf *frame)
{
	arrival->in->port.counters.filtered_frames++;
	weir_pool_put(arrival->worker->node.pool, frame);
}

/* Returns the frame's egress, or else takes it over and returns -1. */
static __rte_always_inline int wire_forward(const struct weir_arrival *arrival,
					    struct rte_mbuf *frame, struct weir_parsed parsed)
{
	const struct weir_switch *sw = arrival->worker->sw;
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	meta->egress = arrival->in->index ^ 1;
	if (unlikely(!sw->spec->pass.lldp) &&
	    weir_ether_type(weir_frame_data(frame)) == WEIR_ETHER_LLDP)
		weir_arrival_filter(arrival, frame);
	else if (unlikely(parsed.packet_bytes > sw->port_config[meta->egress].mtu_bytes))
		weir_arrival_drop(arrival, frame, WEIR_DROP_egress_mtu);
	else if (unlikely(!sw->port_config[meta->egress].linked))
		weir_arrival_drop(arrival, frame, WEIR_DROP_no_link);
	else
		return meta->egress;
	return -1;
}

/* A wire that passes pauses sends them on at the highest priority. */
static void receive_control(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			    uint32_t bytes)
{
	struct weir_port *port = &arrival->in->port;

	if (arrival->worker->sw->spec->pass.pfc) {
		const struct weir_parsed parsed = weir_classify(arrival, frame, bytes);

		weir_frame_meta(frame)->priority = WEIR_PRIORITIES - 1;
		if (wire_forward(arrival, frame, parsed) >= 0)
			weir_admit_later(arrival->worker, frame);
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

/* What is done with a burst's classified frames. It is local, so that it can stay in registers. */
struct forwarder {
	const struct weir_arrival *arrival;
	struct weir_switch_worker *worker;
	enum weir_switch_mode mode;
	bool is_alone;
	struct weir_bridging bridging;
	uint64_t router_mac;
	bool takes_any_mac;
	struct weir_routed *next_routed;
	struct weir_burst *burst;
	size_t count;
};

static __rte_always_inline void forward(struct forwarder *f, struct rte_mbuf *frame, uint8_t *data,
					struct weir_parsed parsed, unsigned int priority)
{
	if (f->mode != WEIR_MODE_ROUTER) {
		const int egress = f->mode == WEIR_MODE_WIRE
					   ? wire_forward(f->arrival, frame, parsed)
					   : weir_bridge_forward(&f->bridging, frame, data, parsed);

		if (likely(egress >= 0) && f->is_alone) {
			if (f->mode == WEIR_MODE_WIRE || weir_lag_settle_egress(f->arrival, frame))
				weir_admit_alone(f->worker, frame);
		} else if (likely(egress >= 0)) {
			f->burst->frames[f->count] = frame;
			f->burst->queues[f->count++] = weir_queue_key(priority, egress);
		}
	} else if (likely((weir_ether_dst(data) == f->router_mac || f->takes_any_mac) &&
			  weir_router_takes_tag(f->arrival, parsed.tci))) {
		struct weir_routed *r = f->next_routed++;

		r->frame = frame;
		r->parsed = parsed;
		r->ip = data + WEIR_ETHER_BYTES + (parsed.tci >= 0 ? WEIR_VLAN_BYTES : 0);
	} else {
		weir_router_receive_other(f->arrival, frame, parsed);
	}
}

/*
 * Compiled once for each mode, and with a copy of forward() for plain frames. Returns the bytes.
 * `is_alone` says that there is only one frame, which need not be sorted into a burst.
 */
static __rte_always_inline uint64_t forward_all(const struct weir_arrival *arrival,
						struct rte_mbuf **frames, unsigned int count,
						enum weir_switch_mode mode, bool is_alone,
						bool is_vtep)
{
	const struct weir_switch *sw = arrival->worker->sw;
	const uint32_t plain_lengths = weir_plain_lengths(arrival);
	const uint16_t ingress = arrival->in->index;
	const uint64_t unlearned_frames = arrival->in->port.counters.unlearned_frames;
	struct weir_routed routed[WEIR_BURST];
	struct weir_burst burst;
	struct forwarder f = {
		.arrival = arrival,
		.worker = arrival->worker,
		.mode = mode,
		.is_alone = is_alone,
		.bridging = weir_bridging_of(arrival),
		.router_mac = arrival->port_config->mac,
		.takes_any_mac = is_vtep && arrival->worker->routes->vrfs[arrival->vrf].is_bridged,
		.next_routed = routed,
		.burst = &burst,
	};
	uint64_t total_bytes = 0;

	for (struct rte_mbuf **at = frames; at < frames + count; at++) {
		struct rte_mbuf *frame = *at;
		uint8_t *data = weir_frame_data(frame);
		const uint32_t bytes = weir_frame_bytes(frame);
		struct weir_parsed parsed = {-1, bytes - WEIR_ETHER_BYTES};

		total_bytes += bytes;
		if (unlikely(!weir_is_plain(data, bytes, plain_lengths))) {
			if (check(arrival, frame, bytes, &parsed))
				forward(&f, frame, data, parsed, weir_frame_meta(frame)->priority);
			continue;
		}
		forward(&f, frame, data, parsed,
			weir_classify_plain(sw, frame, data, bytes, ingress));
		/*
		 * Only the first frame may head a train, so other traffic pays once a burst. If its
		 * source could not be learned, each frame must try again, and be counted.
		 */
		if (mode == WEIR_MODE_BRIDGE && !is_alone && unlikely(at == frames) &&
		    f.count == 1 &&
		    arrival->in->port.counters.unlearned_frames == unlearned_frames) {
			const size_t more = weir_bridge_add_train(frames, count, bytes, &burst);

			at += more;
			f.count += more;
			total_bytes += more * bytes;
		}
	}
	if (mode == WEIR_MODE_BRIDGE && !is_alone && unlikely(sw->has_lags))
		f.count = weir_lag_choose_members(arrival, &burst, f.count);
	if (f.count > 0)
		weir_admit_burst(f.worker, &burst, f.count);
	if (f.next_routed > routed && is_vtep)
		weir_vtep_receive(arrival, routed, (unsigned int)(f.next_routed - routed));
	else if (f.next_routed > routed && is_alone)
		weir_router_receive_one(arrival, routed);
	else if (f.next_routed > routed)
		weir_router_receive(arrival, routed, (unsigned int)(f.next_routed - routed));
	return total_bytes;
}

/* A copy of its own, so that a router without tenants pays nothing for them. */
static __rte_noinline uint64_t forward_at_vtep(const struct weir_arrival *arrival,
					       struct rte_mbuf **frames, unsigned int count)
{
	return forward_all(arrival, frames, count, WEIR_MODE_ROUTER, false, true);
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

static __rte_always_inline void receive(struct weir_port *port, struct rte_mbuf **frames,
					unsigned int count, uint64_t now_ps, bool is_alone)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(port->node);
	struct weir_switch_port *in = weir_switch_port_of(port);
	const enum weir_switch_mode mode = worker->sw->spec->mode;
	const struct weir_arrival arrival = weir_arrival_at(worker, in->index, now_ps);

	worker->busy_ps = now_ps;
	if (mode == WEIR_MODE_BRIDGE)
		port->counters.rx_bytes +=
			forward_all(&arrival, frames, count, WEIR_MODE_BRIDGE, is_alone, false);
	else if (unlikely(worker->sw->spec->vtep != NULL))
		port->counters.rx_bytes += forward_at_vtep(&arrival, frames, count);
	else if (mode == WEIR_MODE_ROUTER)
		port->counters.rx_bytes +=
			forward_all(&arrival, frames, count, WEIR_MODE_ROUTER, is_alone, false);
	else
		port->counters.rx_bytes +=
			forward_all(&arrival, frames, count, WEIR_MODE_WIRE, is_alone, false);
	port->counters.rx_frames += count;
	weir_finish_admission(worker);
	/* A frame that was dropped may have asked for a pause that no release will follow. */
	if (unlikely(port->xoff.wanted != port->xoff.told))
		weir_resume_peers(worker);
}

static __rte_noinline void receive_burst(struct weir_port *port, struct rte_mbuf **frames,
					 unsigned int count, uint64_t now_ps)
{
	const struct weir_switch_worker *worker = weir_switch_worker_of(port->node);

	if (worker->macs.used_slots > WEIR_CACHED_MACS && count > 0) {
		weir_bridge_prefetch(&worker->sw->port_config[weir_switch_port_of(port)->index],
				     &worker->macs, frames, count);
	} else {
		for (unsigned int i = 0; i < count; i++) {
			rte_prefetch0(weir_frame_data(frames[i]));
			rte_prefetch0(weir_frame_meta(frames[i]));
		}
	}
	receive(port, frames, count, now_ps, false);
}

/* Virtual time brings one frame at a time, and gets a copy of the code without its loops. */
static __rte_noinline void receive_one(struct weir_port *port, struct rte_mbuf **frame,
				       uint64_t now_ps)
{
	receive(port, frame, 1, now_ps, true);
}

void weir_switch_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps)
{
	if (count == 1)
		receive_one(port, frames, now_ps);
	else
		receive_burst(port, frames, count, now_ps);
}
