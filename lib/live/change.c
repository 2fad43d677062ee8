/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/change.h"

#include <glib.h>

#include "base/macros.h"
#include "port/impair/exact_rules.h"
#include "port/impair/impair.h"
#include "port/lldp/lldp.h"
#include "reader/changes.h"
#include "switch/switch.h"

struct change {
	struct weir_live *live;
	struct weir_lab *running;
	struct weir_lab *wanted;
	struct weir_shim **spares; /* by port: an impairment, in case the port has none yet */
	struct weir_exact_change *exact; /* by port */
	bool *new_watchdogs; /* by node */
	bool *new_weights; /* by port */
	uint64_t applied_ps;
};

static bool weights_differ(const struct weir_class_spec *a, const struct weir_class_spec *b)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (a[p].weight != b[p].weight || a[p].strict != b[p].strict)
			return true;
	}
	return false;
}

static bool watchdogs_differ(const struct weir_watchdog_spec *a, const struct weir_watchdog_spec *b)
{
	return a->enabled != b->enabled || a->action != b->action || a->poll_ps != b->poll_ps;
}

/* Allocates what nodes and ports need, apart from their watchers. Returns 0 or -ENOMEM. */
static int prepare(struct change *change)
{
	const struct weir_network *network = &change->live->network;
	const struct weir_lab *wanted = change->wanted;

	for (uint32_t i = 0; i < wanted->node_count; i++) {
		if (network->switches[i] == NULL)
			continue;
		change->new_watchdogs[i] = watchdogs_differ(&change->running->nodes[i].sw.watchdog,
							    &wanted->nodes[i].sw.watchdog);
		weir_switch_reserve_classes(network->switches[i], wanted, i);
	}
	for (uint32_t i = 0; i < wanted->port_count; i++) {
		change->new_weights[i] = weights_differ(weir_port_classes(change->running, i),
							weir_port_classes(wanted, i));
		if (network->ports[i] == NULL)
			continue;
		if (weir_exact_change_prepare(&change->exact[i], network->ports[i], wanted, i) != 0)
			return -ENOMEM;
		if (!weir_impair_is_on(&wanted->ports[i].impair))
			continue;
		change->spares[i] = weir_impair_create(
			weir_rng_seed(network->options->seed, WEIR_RNG_IMPAIR, i));
	}
	return 0;
}

static void change_port(struct change *change, uint32_t index)
{
	struct weir_port *port = change->live->network.ports[index];
	const struct weir_port_spec *spec = port->spec;
	const uint64_t now_ps = change->live->workers[port->attachment.worker].now_ps;

	if (change->new_weights[index])
		weir_sched_init(&port->sched, weir_port_classes(change->running, index));
	if (change->spares[index] != NULL || weir_shim_find(port, WEIR_SHIM_IMPAIR) != NULL)
		weir_impair_set(port, &spec->impair, &change->spares[index], now_ps);
	if (spec->peer != WEIR_NO_PORT &&
	    change->running->ports[spec->peer].impair.bit_error_rate != 0)
		weir_fault_stop_holding(port, now_ps);
	/* A port that stops obeying PFC would not obey the XON that ends its present pause. */
	WEIR_FOR_EACH_BIT(p, spec->obey_pfc ? 0 : weir_port_pfc_priorities(port))
		weir_pause_set(&port->pause, p, 0, 0, now_ps);
	weir_lldp_follow_lab(port, now_ps);
	weir_exact_change_apply(&change->exact[index], port, now_ps);
}

/* A link's `was_lost` is kept up to date only while its port has shims, so it must not stay set. */
static void forget_lost_links(const struct weir_live *live)
{
	for (struct weir_worker *w = live->workers; w < live->workers + live->plan.workers; w++) {
		for (struct weir_link *link = w->links; link < w->links + w->link_count; link++)
			link->was_lost &= link->port->shims != NULL;
	}
}

/* One worker runs this while the others wait, so it may change any port or node. */
static void apply(void *context, struct weir_worker *worker)
{
	struct change *change = context;
	struct weir_network *network = &change->live->network;

	weir_lab_take_changes(change->running, change->wanted);
	for (uint32_t i = 0; i < change->running->port_count; i++) {
		if (network->ports[i] != NULL)
			change_port(change, i);
	}
	for (uint32_t i = 0; i < change->running->node_count; i++) {
		if (network->switches[i] != NULL)
			weir_switch_follow_lab(network->switches[i], change->running,
					       change->new_watchdogs[i], worker->now_ps);
	}
	weir_watch_apply(network, worker->now_ps);
	forget_lost_links(change->live);
	/* In lockstep these are ahead of the times that the workers have published. */
	for (unsigned int w = 0; w < change->live->plan.workers; w++)
		change->applied_ps = RTE_MAX(change->applied_ps, change->live->workers[w].now_ps);
}

int weir_live_change(struct weir_live *live, struct weir_spec *running, struct weir_spec *wanted,
		     uint64_t *applied_ps, struct weir_error *err)
{
	const struct weir_lab *lab = &wanted->lab;
	int rc = weir_lab_check_changes(running, wanted, err)
			 ?: weir_shards_check_change(live, lab, err);

	if (rc != 0)
		return rc;

	struct change change = {
		.live = live,
		.running = &running->lab,
		.wanted = &wanted->lab,
		.spares = g_new0(struct weir_shim *, lab->port_count),
		.exact = g_new0(struct weir_exact_change, lab->port_count),
		.new_watchdogs = g_new0(bool, lab->node_count),
		.new_weights = g_new0(bool, lab->port_count),
	};

	rc = prepare(&change) == 0 ? weir_watch_prepare(&live->network, lab, err)
				   : WEIR_NO_MEMORY(err);
	if (rc == 0)
		weir_live_ask_together(live, apply, &change);
	weir_watch_settle(&live->network);
	if (rc == 0) {
		*applied_ps = change.applied_ps;
		/* The workers' logs point to the names of the old exact rules, now in `wanted`. */
		weir_network_read_logs(&live->network);
		json_decref(running->lab_settings);
		running->lab_settings = json_incref(wanted->lab_settings);
		if (weir_memif_describe_switch(live, err) != 0)
			weir_live_notice(live, "%s", err->text);
	}
	for (uint32_t i = 0; i < lab->port_count; i++) {
		free(change.spares[i]);
		weir_exact_change_free(&change.exact[i]);
	}
	free(change.spares);
	free(change.exact);
	free(change.new_watchdogs);
	free(change.new_weights);
	return rc;
}
