/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the lossless drops that none of the run's events, impairments and exact rules caused. */
#include "result/collector.h"
#include "result/value.h"
#include "spec/direct.h"
#include "spec/exact.h"

/* A random loss that weir cannot see is allowed its mean and this many standard deviations. */
#define DEVIATIONS 6

void weir_planned_faults_add(struct weir_planned_faults *plan, const struct weir_profile *profile,
			     uint64_t until_ps)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (profile->jobs[i].pattern == WEIR_PATTERN_PAUSE_STORM)
			plan->stormed_priorities |= profile->jobs[i].storm.priorities;
	}
	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct weir_event_spec *event = &profile->events[i];

		if (event->at_ps > until_ps)
			continue;
		plan->takes_links_down |= event->kind == WEIR_EVENT_LINK_DOWN ||
					  event->kind == WEIR_EVENT_LINK_SILENT;
		if (event->kind == WEIR_EVENT_STUCK_PAUSE)
			plan->stormed_priorities |= event->priorities;
	}
}

static struct weir_planned_faults read_plan(const struct weir_observed *observed)
{
	const json_t *logged = json_object_get(observed->log, "counts");
	struct weir_planned_faults plan = observed->planned;

	plan.takes_links_down |= weir_result_count(logged, "link_set") > 0;
	weir_planned_faults_add(&plan, &observed->spec->profile, observed->elapsed_ps);
	plan.stormed_priorities = weir_with_channels(&observed->spec->lab, plan.stormed_priorities);
	return plan;
}

/* Frames are lost on a link that is down, and at the routers until their routes have converged. */
static uint64_t link_failure_drops(const struct weir_planned_faults *plan,
				   const uint64_t drops[WEIR_DROPS])
{
	if (!plan->takes_links_down)
		return 0;
	return drops[WEIR_DROP_link_down] + drops[WEIR_DROP_no_link] + drops[WEIR_DROP_no_route] +
	       drops[WEIR_DROP_no_neighbour] + drops[WEIR_DROP_ttl] +
	       drops[WEIR_DROP_not_collecting];
}

/* A storm spreads, so any port's watchdog may fire, but only on a class that was stormed. */
static uint64_t watchdog_drops(const struct weir_planned_faults *plan,
			       const struct weir_port_stats *port)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (port->priorities[p].counters.storms_detected > 0 &&
		    (plan->stormed_priorities >> p & 1) == 0)
			return 0;
	}
	return port->drop_reasons[WEIR_DROP_watchdog_egress] +
	       port->drop_reasons[WEIR_DROP_watchdog_ingress];
}

/* If bit errors destroy a port's pause frames, its peer goes on sending into a full headroom. */
static bool lost_pauses(const struct weir_snapshot *snapshot, uint32_t port)
{
	const uint32_t peer = snapshot->source.lab->ports[port].peer;

	return peer != WEIR_NO_PORT && snapshot->ports[peer].drop_reasons[WEIR_DROP_fcs] > 0 &&
	       snapshot->ports[peer].counters.pfc_rx_frames <
		       snapshot->ports[port].counters.pfc_tx_frames;
}

/* Only an impairment, an exact rule or a bit error event drops a frame for these reasons. */
static uint64_t impairment_drops(const uint64_t drops[WEIR_DROPS])
{
	return drops[WEIR_DROP_fcs] + drops[WEIR_DROP_impair_loss] + drops[WEIR_DROP_impair_rate] +
	       drops[WEIR_DROP_exact];
}

/* The most frames that a port of another process's switch may have lost on purpose. */
static double unseen_port_allowance(const struct weir_lab *lab, uint32_t index, double frames)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_impair_spec *impair = &port->impair;
	const double mean = frames * (impair->loss + impair->corrupt +
				      impair->bit_error_rate * 8 * weir_port_max_link_bytes(port));
	double allowance = mean > 0 ? mean + DEVIATIONS * (sqrt(mean) + 1) : 0;

	if (impair->rate_bps < port->speed_bps)
		return frames;
	for (uint32_t i = 0; i < lab->exact_count; i++) {
		const struct weir_exact_rule *rule = &lab->exact_rules[i];

		if (rule->port == index &&
		    (rule->action == WEIR_EXACT_DROP || rule->action == WEIR_EXACT_CORRUPT))
			allowance += (rule->frames.last - rule->frames.first + 1.0) *
				     (rule->transmissions.last - rule->transmissions.first + 1.0);
	}
	return allowance;
}

/* weir gen sees no switch's counters, so it allows for what the lab tells the switches to lose. */
static uint64_t unseen_allowance(const struct weir_collector *c,
				 const struct weir_planned_faults *plan)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const double frames = (double)c->traffic.tx_frames;
	double allowance = 0;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[i].node];

		if (node->kind != WEIR_NODE_SWITCH || c->observed->snapshot->ports[i].is_present)
			continue;
		if (plan->stormed_priorities != 0 && node->sw.watchdog.enabled &&
		    node->sw.watchdog.action == WEIR_WATCHDOG_DROP)
			return c->traffic.tx_frames;
		allowance += unseen_port_allowance(lab, i, frames);
	}
	return (uint64_t)fmin(allowance, frames);
}

static uint64_t excess(uint64_t count, uint64_t allowed)
{
	return count > allowed ? count - allowed : 0;
}

/*
 * Each port's lossless drops are set against that port's own planned ones, so that a fault at one
 * port excuses nothing at another. The frames that receivers missed also include what no port of
 * ours counted: another switch's drops, and frames that are stuck in a deadlock.
 */
uint64_t weir_collect_unplanned_drops(const struct weir_collector *c)
{
	const struct weir_observed *observed = c->observed;
	const struct weir_planned_faults plan = read_plan(observed);
	uint64_t at_ports = 0;
	uint64_t planned = impairment_drops(c->drops) + c->ports.corrupted_frames +
			   link_failure_drops(&plan, c->drops) + unseen_allowance(c, &plan);

	for (uint32_t i = 0; i < observed->spec->lab.port_count; i++) {
		const struct weir_port_stats *port = &observed->snapshot->ports[i];
		const uint64_t overflows = port->drop_reasons[WEIR_DROP_headroom_full] +
					   port->drop_reasons[WEIR_DROP_headroom_pool_full];
		const uint64_t excused_overflows =
			lost_pauses(observed->snapshot, i) ? overflows : 0;
		const uint64_t by_pauses = watchdog_drops(&plan, port) + excused_overflows;

		planned += by_pauses;
		at_ports +=
			RTE_MAX(overflows - excused_overflows,
				excess(port->counters.lossless_drops,
				       by_pauses + link_failure_drops(&plan, port->drop_reasons)));
	}
	return RTE_MAX(at_ports, excess(c->lossless_lost_frames, planned));
}
