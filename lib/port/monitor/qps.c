/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/monitor/qps.h"

#include <stdlib.h>

#include "wire/inner.h"

static struct weir_qps *qps_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_qps, shim);
}

static void watch_frame(struct weir_qps *qps, struct rte_mbuf *frame, uint64_t time_ns)
{
	uint8_t scratch[WEIR_MAX_FRAME_BYTES];
	struct weir_headers h = {.tci = -1, .l3_at = WEIR_ETHER_BYTES};
	struct weir_observed_frame observed = {
		.frame = weir_frame_whole(frame, scratch),
		.headers = &h,
		.held_bytes = weir_frame_bytes(frame),
		.time_ns = time_ns,
	};

	if (observed.held_bytes < WEIR_ETHER_BYTES)
		return;
	h.ether_type = weir_ether_type(observed.frame);
	if (!weir_read_tags(observed.frame, observed.held_bytes, &h, &observed.outer_vlan))
		return;

	enum weir_frame_kind kind =
		weir_parse_observed(observed.frame, observed.held_bytes, observed.held_bytes, &h);

	kind = weir_parse_inner(observed.frame, observed.held_bytes, kind, &h, &observed.vni);
	if (weir_observed_validate(&observed, qps->verify_icrc))
		weir_tracker_watch(&qps->tracker, &observed);
	else if (weir_observed_validate_uet(&observed, kind, qps->verify_icrc))
		weir_tracker_watch_uet(&qps->tracker, &observed);
}

static void watch(struct weir_qps *qps, struct rte_mbuf **frames, unsigned int count,
		  uint64_t now_ps)
{
	for (unsigned int i = 0; i < count; i++)
		rte_prefetch0(weir_frame_data(frames[i]));
	for (unsigned int i = 0; i < count; i++)
		watch_frame(qps, frames[i], now_ps / WEIR_NS);
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	watch(qps_of(shim), frames, count, now_ps);
	weir_shim_pass(shim, frames, count, now_ps);
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	const unsigned int count = weir_shim_pull(shim, frames, max, now_ps);

	watch(qps_of(shim), frames, count, now_ps);
	return count;
}

void weir_qps_destroy(struct weir_qps *qps)
{
	if (qps != NULL)
		weir_tracker_free(&qps->tracker);
	free(qps);
}

static void destroy(struct weir_shim *shim)
{
	weir_qps_destroy(qps_of(shim));
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_FLOWS,
	.rx = rx,
	.tx = tx,
	.destroy = destroy,
};

struct weir_qps *weir_qps_create(uint32_t max_flows)
{
	struct weir_qps *qps = calloc(1, sizeof(*qps));
	struct weir_error no_memory;

	if (qps != NULL && weir_tracker_init_aging(&qps->tracker, max_flows, &no_memory) == 0)
		return qps;
	free(qps);
	return NULL;
}

void weir_qps_attach(struct weir_qps *qps, struct weir_port *port)
{
	weir_shim_insert(&qps->shim, &ops, port);
}
