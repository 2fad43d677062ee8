/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/latency.h"

#include "qualify/harness/fabric.h"
#include "qualify/harness/load.h"

#define PROBES 64
/* The probes load the slower link to one part in this many. */
#define PROBE_LOAD_DIVISOR 20
/* Of the wall clock: live, the probes are spread over at least this long, to outlast a stall. */
#define LIVE_LEAST_PS (10 * WEIR_MS)
/* Of the wall clock: the most that the tester takes to hand a device a frame and to notice it. */
#define DEVICE_DOUBT_PS (20 * WEIR_US)
/* The switch's latency may be off by one part in this many. */
#define TOLERANCE_DIVISOR 20
/* No data centre switch is slower than this, so it holds for one whose latency is not stated. */
#define UNSTATED_MOST_PS (10 * WEIR_US)
/* A cut-through switch cannot choose a port before it has read the headers. */
#define HEADER_BYTES 64

bool weir_latency_is_stated(const struct weir_tester_setup *tester)
{
	if (weir_tester_crosses_fabric(tester))
		return tester->fabric->states_latency;
	return !tester->dut->sw.external || tester->dut->latency_ps != 0;
}

/* A faster egress would run out of bits, so a switch that has one may store the frame first. */
static bool cuts_through(const struct weir_tester_setup *tester,
			 const struct weir_port_spec *ingress)
{
	for (uint32_t i = 0; i < tester->dut->port_count; i++) {
		if (tester->lab->ports[tester->dut->first_port + i].speed_bps > ingress->speed_bps)
			return false;
	}
	return tester->dut->sw.cut_through;
}

uint64_t weir_latency_expected_ps(const struct weir_tester_setup *tester, unsigned int from,
				  unsigned int to, uint32_t frame_bytes)
{
	const struct weir_port_spec *ingress = weir_dut_port(tester, from);
	const struct weir_port_spec *receiver = weir_tester_port(tester, to);
	const uint32_t sent_bytes = RTE_MAX(frame_bytes - weir_tester_l2_bytes(tester, from) +
						    weir_tester_l2_bytes(tester, to),
					    (uint32_t)WEIR_MIN_FRAME_BYTES);
	const uint64_t in_ps = weir_tester_wire_ps(tester, from, frame_bytes, 1);
	const uint64_t out_ps = weir_tester_wire_ps(tester, to, sent_bytes, 1);

	return weir_tester_host_latency_ps(tester, from) + ingress->delay_ps +
	       ingress->impair.delay_ps + (cuts_through(tester, ingress) ? 0 : in_ps) +
	       tester->dut->latency_ps + out_ps + receiver->delay_ps + receiver->impair.delay_ps +
	       weir_tester_host_latency_ps(tester, to) +
	       weir_fabric_latency_ps(tester, from, to, frame_bytes);
}

/* What the lab lets a frame take beyond the expected time. */
static uint64_t tolerance_ps(const struct weir_tester_setup *tester, unsigned int from,
			     unsigned int to, uint32_t frame_bytes)
{
	const struct weir_impair_spec *impairs[] = {&weir_dut_port(tester, from)->impair,
						    &weir_tester_port(tester, to)->impair};
	uint64_t sum_ps =
		(tester->dut->latency_ps + weir_fabric_latency_ps(tester, from, to, frame_bytes)) /
			TOLERANCE_DIVISOR +
		weir_tester_wire_ps(tester, from, HEADER_BYTES, 1);

	for (size_t i = 0; i < RTE_DIM(impairs); i++) {
		sum_ps += impairs[i]->jitter_ps;
		if (impairs[i]->rate_bps != WEIR_NO_LIMIT)
			sum_ps += weir_bytes_to_ps(weir_wire_bytes(frame_bytes),
						   impairs[i]->rate_bps);
	}
	return sum_ps;
}

static uint64_t error_ps(uint64_t latency_ps)
{
	return latency_ps >> WEIR_HISTOGRAM_SUB_BITS;
}

/* On rings and memif a frame is stamped with its arrival, so the tester adds nothing. */
static uint64_t idle_doubt_ps(const struct weir_tester_setup *tester, unsigned int from,
			      unsigned int to)
{
	const bool on_device = weir_tester_port(tester, from)->device != NULL ||
			       weir_tester_port(tester, to)->device != NULL;

	return tester->live && on_device ? (uint64_t)((double)DEVICE_DOUBT_PS / tester->slowdown)
					 : 0;
}

int weir_latency_measure_idle(struct weir_case *c, unsigned int from, unsigned int to,
			      uint32_t frame_bytes, struct weir_idle_latency *idle)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint64_t allowed_ps =
		weir_latency_expected_ps(tester, from, to, frame_bytes) +
		tolerance_ps(tester, from, to, frame_bytes) +
		(weir_latency_is_stated(tester) ? 0
						: UNSTATED_MOST_PS + weir_tester_stall_ps(tester));
	uint64_t rate_bps =
		RTE_MIN(weir_tester_speed_bps(tester, from), weir_tester_speed_bps(tester, to)) /
		PROBE_LOAD_DIVISOR;
	struct weir_trial trial = {0};

	if (tester->live)
		rate_bps = RTE_MIN(rate_bps,
				   (uint64_t)(8.0 * PROBES * weir_wire_bytes(frame_bytes) *
					      tester->slowdown / weir_seconds(LIVE_LEAST_PS)));

	const struct weir_trial_stream *probes =
		weir_load_add(&trial, tester,
			      (struct weir_trial_stream){
				      .from = from,
				      .to = to,
				      .frame_bytes = frame_bytes,
				      .rate_bps = rate_bps,
				      .frames = PROBES,
				      .most_latency_ps = allowed_ps + error_ps(allowed_ps),
				      .latency_doubt_ps = idle_doubt_ps(tester, from, to),
			      });
	const int rc = weir_load_run(c, &trial, weir_load_first_was_prompt);

	if (rc != 0)
		return rc;
	*idle = (struct weir_idle_latency){.measured_ps = weir_load_latency_ps(tester, probes),
					   .most_ps = probes->most_latency_ps,
					   .doubt_ps = probes->latency_doubt_ps};
	if (idle->measured_ps == WEIR_NEVER)
		return 0;
	idle->error_ps = error_ps(idle->measured_ps);
	idle->least_ps = weir_histogram_min(probes->latency_ps);
	if (!weir_latency_is_stated(tester) && weir_load_was_prompt(tester, probes))
		idle->most_ps = idle->measured_ps + idle->measured_ps / TOLERANCE_DIVISOR +
				idle->error_ps + tolerance_ps(tester, from, to, frame_bytes);
	return 0;
}

void weir_latency_limit_loaded(const struct weir_tester_setup *tester,
			       const struct weir_idle_latency *idle, uint64_t waiting_bytes,
			       struct weir_trial_stream *stream)
{
	stream->most_latency_ps =
		idle->most_ps +
		weir_bytes_to_ps(waiting_bytes, weir_tester_speed_bps(tester, stream->to));
	stream->latency_doubt_ps = idle->doubt_ps + weir_tester_stall_ps(tester);
}

void weir_latency_skip_if_over(struct weir_case *c, const char *what, uint64_t latency_ps,
			       uint64_t most_ps)
{

	if (c->failed || c->skipped || latency_ps <= most_ps)
		return;
	weir_case_skip(c,
		       "%s took %s to cross and should take at most %s, but the rest may be the "
		       "tester's own: give each worker a CPU, and each host on a NIC its `latency`",
		       what, WEIR_SHOW_TIME(weir_seconds(latency_ps)),
		       WEIR_SHOW_TIME(weir_seconds(most_ps)));
}
