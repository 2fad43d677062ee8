/* SPDX-License-Identifier: BSD-3-Clause */
/* The `causes` of a result: why traffic was slow or lost, in sentences. */
#include "result/causes.h"

#include "stats/port_name.h"

/* A hash matters when it gives a port this much of its fair share, and that port is this busy. */
#define UNEVEN_SHARE 1.25
#define BUSY_UTILIZATION 0.8
/* One flow fills one next hop too, but builds no queue of this many frames there. */
#define COLLISION_FRAMES 16
/* A straggler computes this many times as long as the next rank. */
#define STRAGGLER_RATIO 1.2
#define MAX_STRAGGLERS 3

static json_t *latest(const struct weir_diagnosis *d)
{
	return json_array_get(d->causes, json_array_size(d->causes) - 1);
}

void weir_cause_begin(const struct weir_diagnosis *d, const char *kind)
{
	json_array_append_new(d->causes,
			      json_pack("{s:s, s:s, s:[]}", "kind", kind, "text", "", "ports"));
}

void weir_cause_say(const struct weir_diagnosis *d, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *more = g_strdup_vprintf(format, args);

	va_end(args);
	weir_put(latest(d), "text",
		 json_sprintf("%s%s", weir_result_text(latest(d), "text"), more));
}

const char *weir_cause_port(const struct weir_diagnosis *d, uint32_t port)
{
	json_t *name = weir_port_name(d->lab, port);

	json_array_append_new(json_object_get(latest(d), "ports"), name);
	return json_string_value(name);
}

/* A port's balanced bytes over what its routes' weights would have given it. NAN without any. */
static double share_of(const struct weir_diagnosis *d, uint32_t port)
{
	const struct weir_egress_report *egress = &d->ports[port].egress;

	return egress->fair_bytes > 0 ? (double)egress->balanced_bytes / egress->fair_bytes : NAN;
}

/* Such a port's queue is the doing of something beyond it. */
static bool only_relayed_pauses(const struct weir_port_stats *port)
{
	return port->egress.pauses_relayed > port->egress.pauses_caused;
}

/* The busiest of the ports that ECMP gave too much, or WEIR_NO_PORT. */
static uint32_t find_overloaded_next_hop(const struct weir_diagnosis *d)
{
	uint32_t worst = WEIR_NO_PORT;
	double most = BUSY_UTILIZATION;

	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		if (share_of(d, port) >= UNEVEN_SHARE && d->ports[port].utilization > most &&
		    !only_relayed_pauses(&d->ports[port]) &&
		    d->ports[port].peak_queue_bytes >
			    (uint64_t)COLLISION_FRAMES * d->lab->ports[port].mtu_bytes &&
		    weir_node_of_port(d->lab, port)->sw.balance.mode == WEIR_BALANCE_ECMP) {
			most = d->ports[port].utilization;
			worst = port;
		}
	}
	return worst;
}

static uint32_t least_used_next_hop(const struct weir_diagnosis *d, uint32_t busiest)
{
	const struct weir_node_spec *node = weir_node_of_port(d->lab, busiest);
	uint32_t least = busiest;

	for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
		if (share_of(d, port) < share_of(d, least))
			least = port;
	}
	return least;
}

/* A router with the same seed, whose hash chose the link to this one. NULL if there is none. */
static const struct weir_node_spec *find_same_hash(const struct weir_diagnosis *d,
						   const struct weir_node_spec *node)
{
	for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
		const struct weir_node_spec *far = weir_node_beyond(d->lab, port, WEIR_NODE_SWITCH);

		if (far != NULL && far->sw.balance.mode == WEIR_BALANCE_ECMP &&
		    far->sw.balance.seed != WEIR_AUTO &&
		    far->sw.balance.seed == node->sw.balance.seed &&
		    d->ports[d->lab->ports[port].peer].egress.balanced_bytes > 0)
			return far;
	}
	return NULL;
}

/* Without hosts of our own, the flows cannot be counted. */
static bool has_only_one_flow(const struct weir_diagnosis *d)
{
	json_int_t flows = 0;
	const char *name;
	json_t *job;

	json_object_foreach(json_object_get(d->result, "jobs"), name, job)
		flows += weir_result_count(job, "flows");
	return flows == 1;
}

/* Whether a faster port of its switch could have overloaded it with a single flow. */
static bool one_flow_can_overload(const struct weir_diagnosis *d, uint32_t busiest)
{
	const struct weir_node_spec *node = weir_node_of_port(d->lab, busiest);

	for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
		if (d->ports[port].speed_bps > d->ports[busiest].speed_bps)
			return true;
	}
	return false;
}

/* Returns the port that a hash overloaded, or WEIR_NO_PORT. */
static uint32_t diagnose_hash(const struct weir_diagnosis *d)
{
	const uint32_t busiest = has_only_one_flow(d) ? WEIR_NO_PORT : find_overloaded_next_hop(d);

	if (busiest == WEIR_NO_PORT)
		return busiest;

	const struct weir_node_spec *node = weir_node_of_port(d->lab, busiest);
	const uint32_t least = least_used_next_hop(d, busiest);
	const struct weir_node_spec *before =
		share_of(d, least) == 0 ? find_same_hash(d, node) : NULL;

	weir_cause_begin(d, before != NULL ? "polarization" : "hash_collision");
	if (before != NULL)
		weir_cause_say(d,
			       "The ECMP hash is polarized: %s has the same balance.seed as %s "
			       "before it, and so makes the same choices.",
			       node->name, before->name);
	else if (one_flow_can_overload(d, busiest))
		weir_cause_say(d,
			       "ECMP keeps each flow on one link, and that loaded the links of %s "
			       "unevenly.",
			       node->name);
	else
		weir_cause_say(d, "Flows collided in the ECMP hash of %s.", node->name);
	weir_cause_say(d, " %s got %.1f times its share and was %.0f%% busy",
		       weir_cause_port(d, busiest), share_of(d, busiest),
		       100 * d->ports[busiest].utilization);
	weir_cause_say(d, ", while %s was ", weir_cause_port(d, least));
	if (share_of(d, least) == 0)
		weir_cause_say(d, "given nothing.");
	else
		weir_cause_say(d, "%.0f%% busy.", 100 * d->ports[least].utilization);
	return busiest;
}

static void diagnose_stragglers(const struct weir_diagnosis *d)
{
	unsigned int count = 0;
	const char *name;
	json_t *job;

	json_object_foreach(json_object_get(d->result, "jobs"), name, job) {
		const json_t *ranks = json_object_get(job, "slowest_ranks");
		const json_t *first = json_array_get(ranks, 0), *next = json_array_get(ranks, 1);
		const double next_s = weir_result_real(next, "compute_s");

		/* The ranks of a program are not meant to be alike. */
		if (next_s == 0 || json_object_get(job, "groups") != NULL ||
		    weir_result_real(first, "compute_s") < STRAGGLER_RATIO * next_s ||
		    count++ >= MAX_STRAGGLERS)
			continue;
		weir_cause_begin(d, "straggler");
		weir_cause_say(d,
			       "Job %s waited for a straggler: rank %s computed for %s, and no "
			       "other for more than %s.",
			       name, weir_result_text(first, "rank"), WEIR_SHOW(first, "compute_s"),
			       WEIR_SHOW(next, "compute_s"));
	}
}

void weir_collect_causes(const struct weir_collector *c, json_t *result)
{
	const struct weir_diagnosis d = {
		.observed = c->observed,
		.lab = &c->observed->spec->lab,
		.ports = c->observed->snapshot->ports,
		.result = result,
		.causes = weir_put(result, "causes", json_array()),
	};
	const uint64_t drops = weir_counters_total(&weir_drop_list, c->drops);

	/* A deadlock explains the pauses and the drops that come with it. */
	const bool is_deadlocked = weir_diagnose_deadlock(&d);
	const uint64_t lost_in_events = weir_diagnose_events(&d);
	const bool is_trimmed = weir_diagnose_trimming(&d);

	if (lost_in_events + (is_trimmed ? c->drops[WEIR_DROP_trimmed] : 0) < drops &&
	    !is_deadlocked)
		weir_diagnose_drops(&d, is_trimmed);
	if (!is_deadlocked)
		weir_diagnose_pauses(&d, diagnose_hash(&d));
	diagnose_stragglers(&d);
}
