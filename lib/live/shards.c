/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports with several queues are divided into shards, and which workers run those. */
#include "ethdev/eal.h"
#include "live/live.h"
#include "peer/abilities.h"
#include "reader/loader.h"
#include "spec/exact.h"

static bool has_exact_rule(const struct weir_lab *lab, uint32_t port)
{
	for (uint32_t i = 0; i < lab->exact_count; i++) {
		if (lab->exact_rules[i].port == port)
			return true;
	}
	return false;
}

/* What the lab gives the port that needs all of its frames on one worker, or NULL. */
static const char *single_worker_feature(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_node_spec *node = &lab->nodes[port->node];

	if (port->macsec.enabled)
		return "it has MACsec";
	if (port->lldp.enabled)
		return "it has LLDP or DCBX";
	if (port->bfd.enabled || port->lacp.enabled)
		return "it has BFD or LACP";
	if (weir_port_has_bgp(lab, index))
		return "it has BGP";
	if (weir_impair_is_on(&port->impair) || has_exact_rule(lab, index))
		return "it has an impairment or an exact rule";
	if (port->watched != 0)
		return "it is watched";
	if (node->kind == WEIR_NODE_SWITCH && port->pfc == WEIR_PFC_HARDWARE)
		return "it is a switch port with hardware PFC";
	return node->kind == WEIR_NODE_SWITCH && node->latency_ps > 0 ? "its switch has a latency"
								      : NULL;
}

/* Why the port cannot be divided in this run, or NULL if it can. */
static const char *why_undivided(const struct weir_live *live, uint32_t index)
{
	const struct weir_run_options *options = live->options;
	const struct weir_lab *lab = &live->spec->lab;
	const struct weir_port_spec *port = &lab->ports[index];
	const char *feature = single_worker_feature(lab, index);

	if (live->plan.workers < port->nic.queues)
		return "there are fewer workers than queues";
	if (feature != NULL)
		return feature;
	if (weir_live_is_captured(live, index))
		return "it is captured";
	if (options->awaits_profiles || options->takes_orders)
		return "weir ctl may capture, watch or impair it";
	if (live->spec->profile.event_count > 0)
		return "the profile has events";
	if (lab->nodes[port->node].kind == WEIR_NODE_SWITCH)
		return NULL;
	if (options->comm != NULL || weir_lab_first_peer(lab) != NULL)
		return "other processes or real NICs run some of the hosts";
	return weir_workload_why_undivided(lab, &live->spec->profile, port->node);
}

/* `weir qualify` and `weir probe`, which are the unwatched runs, trace each host's frames. */
static unsigned int count_shards(const struct weir_live *live, uint32_t index)
{
	const struct weir_port_spec *port = &live->spec->lab.ports[index];
	const char *node = live->spec->lab.nodes[port->node].name;
	const unsigned int queues = live->devices[index].queues.nic_queues;

	if (live->devices[index].open && queues < port->nic.queues)
		weir_live_notice(live, "%s.%s uses one queue, since its device does not have %u",
				 node, port->name, port->nic.queues);
	if (queues < 2 || live->options->unwatched)
		return 0;

	const char *why = why_undivided(live, index);

	if (why != NULL)
		weir_live_notice(live,
				 "the queues of %s.%s spread only its driver's work over the "
				 "workers, and not weir's own, since %s",
				 node, port->name, why);
	return why == NULL ? queues : 0;
}

/* A switch's first shard also does all of the port's sending, and stays where it was planned. */
static bool keeps_worker(const struct weir_live *live, uint32_t index)
{
	const struct weir_lab *lab = &live->spec->lab;

	return live->plan.placements[index].options.shard_count == 0 ||
	       lab->nodes[lab->ports[index].node].kind == WEIR_NODE_SWITCH;
}

static void place_shards(struct weir_live *live, uint32_t index, unsigned int *loads)
{
	struct weir_switch_port_options *options = &live->plan.placements[index].options;
	bool is_taken[WEIR_MAX_WORKERS] = {false};

	for (unsigned int i = 0; i < options->shard_count; i++) {
		unsigned int worker = options->worker;

		if (i > 0 || !keeps_worker(live, index)) {
			worker = weir_mq_ports_choose_worker(live, &live->devices[index], loads,
							     is_taken);
			loads[worker]++;
		}
		is_taken[worker] = true;
		options->shard_workers[i] = (uint16_t)worker;
	}
	options->worker = options->shard_workers[0];
}

void weir_shards_plan(struct weir_live *live)
{
	struct weir_placement *placements = live->plan.placements;
	unsigned int loads[WEIR_MAX_WORKERS] = {0};

	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		placements[i].options.shard_count = count_shards(live, i);
		if (live->plan.kinds[i] != WEIR_LINK_NONE && keeps_worker(live, i))
			loads[placements[i].options.worker]++;
	}
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (placements[i].options.shard_count > 0)
			place_shards(live, i, loads);
	}
}

int weir_shards_check_change(const struct weir_live *live, const struct weir_lab *wanted,
			     struct weir_error *err)
{
	for (uint32_t i = 0; i < wanted->port_count; i++) {
		const char *feature = single_worker_feature(wanted, i);

		if (live->plan.placements[i].options.shard_count > 0 && feature != NULL)
			return WEIR_FAIL(err, ENOTSUP,
					 "%s.%s runs on several workers, which is not possible if "
					 "%s; restart the switch",
					 wanted->nodes[wanted->ports[i].node].name,
					 wanted->ports[i].name, feature);
	}
	return 0;
}
