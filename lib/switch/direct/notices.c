/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In a dragonfly, the link that fills is mostly another router's. PFC would bring that news only
 * when megabytes are waiting. So under UGAL, a router that puts a neighbour's packet into a long
 * queue for a global link tells that neighbour. Both then assume that the queue drains.
 */
#include "switch/direct/state.h"
#include "wire/queue_notice.h"

/* A notice is sent when the queue is longer than the neighbour assumes by this many full frames. */
#define MARGIN_FRAMES 8

static struct weir_notices *notices_of(const struct weir_direct_router *router, unsigned int port,
				       uint32_t group)
{
	return &router->notices[(size_t)port * router->fabric->group_count + group];
}

/* The highest priority that no pause can stop, if there is one. */
static uint8_t notice_priority(const struct weir_switch *sw)
{
	return (uint8_t)(31 - __builtin_clz((sw->lossless ^ UINT8_MAX) | 1));
}

static void send_notice(const struct weir_arrival *arrival, uint32_t group, uint64_t wait_ps)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct weir_port_spec *port = arrival->port_config->spec;
	struct rte_mbuf *frame = weir_pool_get(worker->node.pool);

	if (frame == NULL)
		return;

	uint8_t *data = weir_frame_data(frame);

	memset(data, 0, WEIR_MIN_FRAME_BYTES);
	data += weir_ether_write(data, worker->sw->lab->ports[port->peer].mac, port->mac, -1,
				 WEIR_ETHER_QUEUE_NOTICE);
	WEIR_PUT(data, queue_notice, group, group);
	WEIR_PUT(data, queue_notice, wait_ns, (uint32_t)RTE_MIN(wait_ps / WEIR_NS, UINT32_MAX));
	weir_router_originate(arrival, frame, WEIR_MIN_FRAME_BYTES);
	weir_frame_meta(frame)->priority = notice_priority(worker->sw);
	weir_frame_meta(frame)->egress = arrival->in->index;
	weir_admit_later(worker, frame);
}

static void notify_if_long(const struct weir_arrival *arrival, unsigned int egress)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	const struct weir_port_config *config = &arrival->worker->sw->port_config[egress];
	const uint32_t group = weir_direct_group(router->fabric, router->links[egress].far);
	_Atomic uint64_t *told_ps = &notices_of(router, arrival->in->index, group)->told_ps;
	const uint64_t speed_bps = config->spec->speed_bps;
	const uint64_t wait_ps = weir_bytes_to_ps(weir_queued_bytes(arrival, egress), speed_bps);
	const uint64_t assumed_ps = weir_time_before(
		atomic_load_explicit(told_ps, memory_order_relaxed), arrival->now_ps);

	if (wait_ps <=
	    assumed_ps +
		    weir_bytes_to_ps((uint64_t)MARGIN_FRAMES * config->max_frame_bytes, speed_bps))
		return;
	atomic_store_explicit(told_ps, arrival->now_ps + wait_ps, memory_order_relaxed);
	send_notice(arrival, group, wait_ps);
}

/*
 * Every router of a group that has hosts hears of a long queue. They would all send at once when it
 * seems short again, so for a while each counts its own packets as if all of them had sent one.
 */
static void assume_contention(const struct weir_arrival *arrival,
			      const struct weir_frame_meta *meta, uint32_t group)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	struct weir_notices *notices = notices_of(router, meta->egress, group);

	if (arrival->now_ps >= atomic_load_explicit(&notices->contended_ps, memory_order_relaxed))
		return;

	const uint64_t heard_ps = atomic_load_explicit(&notices->heard_ps, memory_order_relaxed);
	const uint64_t more_ps =
		weir_bytes_to_ps((uint64_t)meta->bytes * router->fabric->group_leaves,
				 arrival->worker->sw->port_config[meta->egress].spec->speed_bps);

	atomic_store_explicit(&notices->heard_ps, RTE_MAX(heard_ps, arrival->now_ps) + more_ps,
			      memory_order_relaxed);
}

void weir_notices_account(const struct weir_arrival *arrival, const struct weir_frame_meta *meta,
			  uint32_t target)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;
	const struct weir_direct_link *in = &router->links[arrival->in->index];

	if (in->far == WEIR_NO_ROUTER && target < weir_direct_target_count(router->fabric))
		assume_contention(arrival, meta, weir_target_group(router->fabric, target));
	else if (in->far != WEIR_NO_ROUTER && !in->is_global &&
		 router->links[meta->egress].is_global)
		notify_if_long(arrival, meta->egress);
}

bool weir_direct_take_notice(const struct weir_arrival *arrival, const struct weir_routed *r)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;

	if (weir_ether_type(weir_frame_data(r->frame)) != WEIR_ETHER_QUEUE_NOTICE ||
	    router->notices == NULL || router->links[arrival->in->index].far == WEIR_NO_ROUTER)
		return false;
	if (r->parsed.packet_bytes < sizeof(struct weir_queue_notice_header) ||
	    WEIR_GET(r->ip, queue_notice, group) >= router->fabric->group_count) {
		weir_arrival_drop(arrival, r->frame, WEIR_DROP_malformed);
		return true;
	}

	struct weir_notices *notices =
		notices_of(router, arrival->in->index, WEIR_GET(r->ip, queue_notice, group));
	const uint64_t wait_ps = WEIR_GET(r->ip, queue_notice, wait_ns) * WEIR_NS;

	atomic_store_explicit(&notices->heard_ps, arrival->now_ps + wait_ps, memory_order_relaxed);
	atomic_store_explicit(&notices->contended_ps, arrival->now_ps + 2 * wait_ps,
			      memory_order_relaxed);
	weir_arrival_filter(arrival, r->frame);
	return true;
}

uint64_t weir_noticed_bytes(const struct weir_arrival *arrival, unsigned int port, uint32_t group)
{
	const struct weir_direct_router *router = arrival->worker->router->direct;

	if (router->notices == NULL)
		return 0;

	const uint64_t drained_ps = atomic_load_explicit(&notices_of(router, port, group)->heard_ps,
							 memory_order_relaxed);

	return weir_ps_to_bytes(weir_time_before(drained_ps, arrival->now_ps),
				arrival->worker->sw->port_config[port].spec->speed_bps);
}
