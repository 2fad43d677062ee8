/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * HPCC. From two successive records of each hop, the sender works out how much is in flight there,
 * as a share of what the link holds without a queue. It scales its rate by the target over the
 * greatest of those shares, and keeps to a window of that rate times the base round trip.
 */
#include "cc/hpcc.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define NANOSECOND 1e-9
/* 10 Mb/s for each 25G. */
#define ADDITIVE_SHARE 0.0004
/*
 * The paper's step for each round trip. Where a round trip holds few frames, ADDITIVE_SHARE comes
 * to far less, and the flows of one link then settle at very different rates.
 */
#define LEAST_ADDITIVE_BYTES 80
#define MIN_RATE_SHARE 0.001

_Static_assert(sizeof(struct weir_hpcc_spec) <= WEIR_CC_CONFIG_BYTES, "the config must fit");

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_hpcc_spec, field)
const struct weir_key weir_hpcc_keys[] = {
	{KEY("utilization", REAL, utilization), .preset = "95%", .low = 0.01, .high = 1},
	{KEY("max_stage", INTEGER, max_stage), .preset = "0", .max = 1000000},
	{KEY("additive", RATE, additive_bps), .preset = "auto", .word = "auto",
	 .max = WEIR_MAX_SPEED_BPS},
	{KEY("min_rate", RATE, min_rate_bps), .preset = "auto", .word = "auto",
	 .min = WEIR_CC_MIN_RATE_BPS, .max = WEIR_MAX_SPEED_BPS},
	{0},
};
#undef KEY

static struct weir_cc_feedback feedback(const void *config)
{
	(void)config;
	return (struct weir_cc_feedback){.needs_telemetry = true};
}

static void set_rate(struct weir_hpcc *qp, double rate_bps)
{
	rate_bps = fmin(fmax(rate_bps, qp->min_bps), qp->line_bps);
	qp->cc.rate_bps = (uint64_t)rate_bps;
	qp->cc.window_bytes = (uint32_t)fmin(ceil(rate_bps * qp->base_rtt_s / 8), INT32_MAX);
}

static void init(struct weir_cc *cc, const void *config, const struct weir_cc_path *path)
{
	struct weir_hpcc *qp = (struct weir_hpcc *)cc;

	qp->spec = config;
	qp->line_bps = (double)path->line_bps;
	qp->base_rtt_s = weir_seconds(path->base_rtt_ps);

	const double least_share = LEAST_ADDITIVE_BYTES * 8 / qp->base_rtt_s / qp->line_bps;

	qp->additive_bps = weir_cc_rate_or_share(qp->spec->additive_bps,
						 fmax(ADDITIVE_SHARE, least_share), path);
	qp->min_bps = weir_cc_rate_or_share(qp->spec->min_rate_bps, MIN_RATE_SHARE, path);
	qp->reference_bps = qp->line_bps;
	qp->utilization = 1;
	set_rate(qp, qp->line_bps);
}

/*
 * Whether the ACK's records can be compared with the last. They cannot if the path has changed, or
 * if the QP has been idle for so long that a count of bytes or of nanoseconds may have wrapped.
 */
static bool follows_last(const struct weir_hpcc *qp, const struct weir_cc_ack *ack)
{
	const double idle_s = weir_seconds(ack->now_ps - qp->heard_ps);

	if (ack->hop_count != qp->hop_count || idle_s > 1)
		return false;
	for (uint32_t i = 0; i < ack->hop_count; i++) {
		if (ack->hops[i].port != qp->hops[i].port ||
		    idle_s * (double)ack->hops[i].speed_bps / 8 > INT32_MAX)
			return false;
	}
	return true;
}

/* Moves U towards the busiest hop's share. Returns false unless every record is newer. */
static bool measure(struct weir_hpcc *qp, const struct weir_cc_ack *ack)
{
	double most = -1, weight = 0;

	for (uint32_t i = 0; i < ack->hop_count; i++) {
		const struct weir_cc_hop *hop = &ack->hops[i], *last = &qp->hops[i];
		const double passed_s = (int32_t)(hop->time_ns - last->time_ns) * NANOSECOND;

		if (passed_s <= 0)
			return false;

		const double share = ((hop->tx_bytes - last->tx_bytes) / passed_s +
				      MIN(hop->queue_bytes, last->queue_bytes) / qp->base_rtt_s) *
				     8 / (double)hop->speed_bps;

		if (share > most) {
			most = share;
			weight = fmin(passed_s / qp->base_rtt_s, 1);
		}
	}
	qp->utilization += weight * (most - qp->utilization);
	return true;
}

/*
 * Every ACK sets the rate, but from a reference that moves only once a round trip. Otherwise the
 * sender would react again and again to a queue that its first reaction has yet to reach.
 */
static void react(struct weir_hpcc *qp, const struct weir_cc_ack *ack, bool ends_round)
{
	const double target = qp->spec->utilization;
	const bool scales = qp->utilization >= target || qp->stage >= qp->spec->max_stage;
	const double factor = scales ? target / fmax(qp->utilization, NANOSECOND) : 1;

	set_rate(qp, qp->reference_bps * factor + qp->additive_bps);
	if (!ends_round)
		return;
	qp->reference_bps = (double)qp->cc.rate_bps;
	qp->stage = scales ? 0 : qp->stage + 1;
	qp->round_frames = ack->flight_frames;
}

static void on_ack(struct weir_cc *cc, const struct weir_cc_ack *ack)
{
	struct weir_hpcc *qp = (struct weir_hpcc *)cc;
	const bool ends_round = ack->frames > qp->round_frames;

	qp->round_frames -= MIN(ack->frames, qp->round_frames);
	if (ack->hop_count == 0 || ack->hop_count > WEIR_IOAM_MAX_HOPS)
		return;
	if (!follows_last(qp, ack))
		qp->round_frames = ack->flight_frames;
	else if (measure(qp, ack))
		react(qp, ack, ends_round);
	else
		return;
	qp->heard_ps = ack->now_ps;
	qp->hop_count = ack->hop_count;
	memcpy(qp->hops, ack->hops, ack->hop_count * sizeof(*ack->hops));
}

const struct weir_cc_algorithm weir_cc_hpcc = {
	.name = "hpcc",
	.state_bytes = sizeof(struct weir_hpcc),
	.keys = weir_hpcc_keys,
	.feedback = feedback,
	.init = init,
	.on_ack = on_ack,
};
