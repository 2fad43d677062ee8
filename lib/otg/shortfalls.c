/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether weir itself fell short while a flow ran, by the limits that make a run invalid. OTG's
 * metrics have no place to say so, and a client would take the figures for the device's.
 */
#include <inttypes.h>

#include "live/snapshot.h"
#include "otg/state.h"
#include "result/lateness.h"
#include "result/verdict.h"

/* A flow that is still sending is judged as if it lasted at least this long on the wall clock. */
#define EXPECTED_RUN_S 10

static bool may_send_pauses(const struct weir_otg *otg, const struct weir_otg_port *port)
{
	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		if (flow->packet.is_pause && weir_otg_pair_of(flow, 0)->tx.port == port)
			return true;
	}
	return false;
}

/* Returns what weir's faults have grown by since the last call, except for a port's lost time. */
static struct weir_otg_faults read_growth(struct weir_otg *otg, const struct weir_snapshot *ports)
{
	static const struct weir_live_baseline since_launch;
	const struct weir_run *run =
		otg->roce_run != NULL ? &otg->roce_run->run->run : &otg->live->network.run;
	const struct weir_tester tester = weir_live_tester(otg->live, run, &since_launch, ports);
	const struct weir_otg_faults before = otg->faults;
	struct weir_otg_faults *now = &otg->faults;
	uint64_t lapses = 0;

	*now = (struct weir_otg_faults){.drops = tester.device_drops,
					.link_errors = tester.link_errors,
					.overrun_frames = tester.lateness.overrun_frames,
					.host_frames = tester.lateness.host_frames,
					.switch_wait_ps = tester.lateness.switch_wait_ps};
	for (uint32_t i = 0; i < otg->own_lab.port_count; i++) {
		const uint64_t *drops = ports->ports[i].drop_reasons;

		now->drops += drops[WEIR_DROP_no_mbuf] + drops[WEIR_DROP_chained] +
			      drops[WEIR_DROP_impair_limit] + drops[WEIR_DROP_macsec_no_number];
	}
	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports) {
		struct weir_otg_port_state *state = &otg->ports[port->index];
		const uint64_t count = ports->ports[port->index].counters.pause_lapses;

		if (count > state->pause_lapses && may_send_pauses(otg, port))
			lapses += count - state->pause_lapses;
		state->pause_lapses = count;
	}
	return (struct weir_otg_faults){
		.drops = now->drops - MIN(before.drops, now->drops),
		.link_errors = now->link_errors - before.link_errors,
		.overrun_frames = now->overrun_frames - before.overrun_frames,
		.host_frames = now->host_frames - before.host_frames,
		.switch_wait_ps = weir_time_before(now->switch_wait_ps, before.switch_wait_ps),
		.pause_lapses = lapses,
		.longest_stall_ps = otg->roce_run != NULL ? tester.longest_poll_gap_ps : 0,
		.lacked_mbufs = tester.ran_dry || tester.rx_nombuf,
	};
}

static void add_faults(struct weir_otg_faults *sum, const struct weir_otg_faults *more)
{
	sum->drops += more->drops;
	sum->link_errors += more->link_errors;
	sum->overrun_frames += more->overrun_frames;
	sum->host_frames += more->host_frames;
	sum->switch_wait_ps += more->switch_wait_ps;
	sum->pause_lapses += more->pause_lapses;
	sum->longest_stall_ps = MAX(sum->longest_stall_ps, more->longest_stall_ps);
	sum->lacked_mbufs |= more->lacked_mbufs;
}

/* A RoCEv2 flow has no schedule of its own, so it loses the time that its sender's port does. */
static void add_port_time(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			  const struct weir_snapshot *ports, uint64_t passed_ps)
{
	const struct weir_otg_pair *pair = weir_otg_pair_of(flow, 0);
	const uint32_t index = (flow->roce->reads ? pair->rx : pair->tx).port->index;
	struct weir_sending_time *time = &flow->transmit->ended.time;

	time->busy_ps += passed_ps;
	time->lost_ps +=
		weir_time_before(ports->ports[index].lateness.lost_ps, otg->ports[index].lost_ps);
}

static bool misses_frames(const struct weir_otg_flow *flow)
{
	const struct weir_traffic_counters *counters = &flow->transmit->totals.counters;

	return (double)counters->data_rx_frames <
	       (flow->roce != NULL ? 1 : flow->rx_tx_ratio) * (double)counters->data_tx_frames;
}

static void charge_faults(struct weir_otg *otg)
{
	const struct weir_snapshot_source source = weir_network_source(&otg->live->network, false);
	const uint64_t passed_ps = weir_live_now_ps(otg->live) - otg->faults_read_ps;
	struct weir_snapshot ports;

	otg->faults_read_ps += passed_ps;
	weir_snapshot_init(&ports, &source);
	weir_live_snapshot(otg->live, &ports, 0, otg->own_lab.port_count, false);

	const struct weir_otg_faults growth = read_growth(otg, &ports);

	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		if (!flow->transmit->is_under_way)
			continue;
		add_faults(&flow->transmit->faults, &growth);
		if (flow->roce != NULL)
			add_port_time(otg, flow, &ports, passed_ps);
	}
	for (uint32_t i = 0; i < otg->own_lab.port_count; i++)
		otg->ports[i].lost_ps = ports.ports[i].lateness.lost_ps;
	weir_snapshot_free(&ports);
}

uint64_t weir_otg_read_faults(struct weir_otg *otg)
{
	bool is_sending[WEIR_OTG_MAX_JOBS];
	GPtrArray *flows = otg->config->flows;

	/* First, so that the counts and the faults of a flow that has stopped are final. */
	for (unsigned int i = 0; i < flows->len; i++)
		is_sending[i] = weir_otg_is_sending(flows->pdata[i]);
	charge_faults(otg);

	const uint64_t now_ps = weir_otg_read_flows(otg);

	for (unsigned int i = 0; i < flows->len; i++) {
		const struct weir_otg_flow *flow = flows->pdata[i];

		flow->transmit->was_sending = is_sending[i];
		flow->transmit->is_under_way =
			is_sending[i] ||
			(flow->is_tracked && flow->transmit->parts->len > 0 && misses_frames(flow));
	}
	return now_ps;
}

static double lost_share(const struct weir_otg *otg, const struct weir_otg_flow *flow)
{
	const struct weir_sending_time *time = &flow->transmit->totals.time;
	const double least_s =
		flow->transmit->was_sending ? EXPECTED_RUN_S / otg->live->options->slowdown : 0;

	return time->lost_ps > 0
		       ? weir_seconds(time->lost_ps) / MAX(weir_seconds(time->busy_ps), least_s)
		       : 0;
}

/* The share of its mean latency for which frames waited for weir's own switch to poll them. */
static double wait_share(const struct weir_otg_transmit *transmit)
{
	const struct weir_otg_faults *faults = &transmit->faults;

	if (faults->host_frames == 0 || transmit->totals.latencies == 0)
		return 0;
	return (double)faults->switch_wait_ps / (double)faults->host_frames /
	       (transmit->totals.latency_sum_ps / (double)transmit->totals.latencies + 1);
}

static int check_losses(const struct weir_otg_flow *flow, struct weir_error *err)
{
	const struct weir_otg_faults *faults = &flow->transmit->faults;

	if (faults->lacked_mbufs)
		return WEIR_FAIL(err, EIO, "weir ran out of mbufs; raise tester.memory");
	/* A flow whose frames are not counted when they arrive always seems to miss some. */
	if (faults->drops > 0 && misses_frames(flow))
		return WEIR_FAIL(
			err, EIO,
			"weir itself lost %" PRIu64
			" frames; try a lower rate, or give each worker its own CPU with --lcores",
			faults->drops);
	if (faults->link_errors > 0 && misses_frames(flow))
		return WEIR_FAIL(err, EIO, WEIR_LINK_ERRORS_FORMAT, faults->link_errors);
	return 0;
}

static int check_lateness(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			  struct weir_error *err)
{
	const struct weir_otg_faults *faults = &flow->transmit->faults;
	const char *advice = weir_lateness_advice(otg->live->plan.links);
	const double lost = lost_share(otg, flow);

	if (otg->live->plan.lockstep.on)
		return 0;
	if (faults->pause_lapses > 0)
		return WEIR_FAIL(err, EIO,
				 "weir was late, and a pause that it sent ran out %" PRIu64
				 " times; %s",
				 faults->pause_lapses, advice);
	/* Frames that wait in weir while it is off its CPU time out as if they were lost. */
	if (flow->roce != NULL && flow->transmit->totals.counters.timeouts > 0 &&
	    weir_seconds(faults->longest_stall_ps) / otg->live->options->slowdown >
		    weir_seconds(flow->roce->timeout_ps) / 2)
		return WEIR_FAIL(err, EIO,
				 "weir lost its CPU for %.3f s, which may be why it timed out; "
				 "raise retransmission_timeout_value, or %s",
				 weir_seconds(faults->longest_stall_ps), advice);
	if (lost > (flow->roce != NULL ? WEIR_TOLERATED_PORT_LOSS : WEIR_TOLERATED_SHORTFALL))
		return WEIR_FAIL(
			err, EIO,
			"weir could not keep up, and lost %.3g s of %.3g s of sending time; %s",
			weir_seconds(flow->transmit->totals.time.lost_ps),
			weir_seconds(flow->transmit->totals.time.busy_ps), advice);
	if ((flow->has_latency || flow->roce != NULL) &&
	    wait_share(flow->transmit) > WEIR_TOLERATED_DISTORTION)
		return WEIR_FAIL(
			err, EIO,
			"frames waited for weir, and that wait is %.0f%% of the latency; %s",
			100 * MIN(wait_share(flow->transmit), 1), advice);
	if (faults->overrun_frames > 0)
		return WEIR_FAIL(err, EIO,
				 "weir was late with pauses, and accepted %" PRIu64
				 " frames that would not have fitted in the lab's switches; %s",
				 faults->overrun_frames, advice);
	return 0;
}

int weir_otg_check_shortfall(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			     struct weir_error *err)
{
	const int rc = check_losses(flow, err) ?: check_lateness(otg, flow, err);

	if (rc != 0)
		weir_error_prefix(err, "the figures of flow %s are invalid", flow->name);
	return rc;
}
