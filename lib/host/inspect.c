/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/inspect.h"

#include <alloca.h>

#include "host/qp_state.h"

static const char *state_of(const struct weir_qp *qp)
{
	const struct weir_requester *requester = &qp->requester;

	if (requester->failed)
		return "failed";
	if (requester->recover_seq != 0)
		return "recovering";
	return requester->completed != requester->posted || qp->responder.read_count > 0 ? "sending"
											 : "idle";
}

/* Runs the timer on a copy of the state, so that looking changes nothing. */
static uint64_t rate_bps(const struct weir_cc *cc, uint64_t now_ps)
{
	struct weir_cc *copy = alloca(cc->algorithm->state_bytes);

	memcpy(copy, cc, cc->algorithm->state_bytes);
	weir_cc_run_timer(copy, now_ps);
	return copy->rate_bps;
}

static struct weir_qp_status read_qp(const struct weir_qp *qp, uint32_t qpn, uint64_t now_ps)
{
	const uint8_t *ip = qp->path.headers + qp->path.l3_at;

	return (struct weir_qp_status){
		.qpn = qpn,
		.remote_qpn = qp->remote_qpn,
		.ip = weir_ip_src(ip),
		.remote_ip = weir_ip_dst(ip),
		.priority = qp->data.class,
		.state = state_of(qp),
		.next_psn = qp->requester.next_seq & WEIR_PSN_MASK,
		.expected_psn = qp->responder.expected_seq & WEIR_PSN_MASK,
		.unacked_frames = qp->requester.new_seq - qp->requester.acked_seq,
		.delivered_bytes = qp->delivered_bytes,
		.paused_ps = weir_qp_paused_ps(qp, now_ps),
		.rate_bps = qp->is_paced ? rate_bps(qp->cc, now_ps) : 0,
	};
}

int weir_host_read_qps(const struct weir_host *host, size_t first, unsigned int count,
		       struct weir_qp_status *qps, uint64_t now_ps)
{
	int found = 0;

	for (size_t i = first; i < first + count && i < host->part_count; i++) {
		if (host->parts[i]->is_qp)
			qps[found++] = read_qp(WEIR_CONTAINER(host->parts[i], struct weir_qp, part),
					       (uint32_t)(WEIR_FIRST_QPN + i), now_ps);
	}
	return first < host->part_count ? found : -1;
}

int weir_host_read_neighbours(const struct weir_host *host, size_t first, unsigned int count,
			      struct weir_neighbour *neighbours)
{
	const struct weir_neighbours *all = &host->resolver.neighbours;
	int found = 0;

	for (size_t i = first; i < first + count && i < all->count; i++) {
		if (all->entries[i].mac != 0)
			neighbours[found++] = all->entries[i];
	}
	return first < all->count ? found : -1;
}
