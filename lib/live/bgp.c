/* SPDX-License-Identifier: BSD-3-Clause */
/* The lab's BGP speakers in a live run, and a profile's wait for their routes. */
#include "bgp/bgp.h"

#include "base/wall_clock.h"
#include "live/change.h"
#include "os/event_loop.h"
#include "stats/log.h"

#define LEAVE_POLL_US 5000

/* A profile's event takes a link down on the port's worker, without the main thread. */
static bool has_link(void *context, uint32_t port)
{
	const struct weir_live *live = context;

	return weir_live_link_is_up(live, port) &&
	       !__atomic_load_n(&live->network.ports[port]->fault.down, __ATOMIC_RELAXED);
}

/* `weir switch` keeps a memif link up while it has no generator, but sends nothing on it. */
static bool can_send(void *context, uint32_t port)
{
	const struct weir_live *live = context;

	return has_link(context, port) &&
	       !(live->plan.kinds[port] == WEIR_LINK_MEMIF && live->worker_control.park);
}

static void notice(void *context, const char *text)
{
	const struct weir_live *live = context;

	weir_live_notice(live, "%s", text);
}

static void log_entry(void *context, struct weir_log_entry *entry)
{
	struct weir_live *live = context;

	entry->time_ps = weir_live_now_ps(live);
	weir_network_log(&live->network, weir_log_entry_json(&live->spec->lab, entry));
}

struct weir_bgp_options weir_live_bgp_options(struct weir_live *live)
{
	return (struct weir_bgp_options){
		.lab = &live->spec->lab,
		.ports = live->network.ports,
		.rib = live->network.rib,
		.base = live->options->loop->base,
		.folder = live->options->frr_folder,
		.slowdown = live->options->slowdown,
		.has_link = has_link,
		.can_send = can_send,
		.notice = notice,
		.log = log_entry,
		.context = live,
	};
}

static bool runs_speaker(const struct weir_live *live, uint32_t index)
{
	const struct weir_node_spec *node = &live->spec->lab.nodes[index];

	return node->bgp != NULL && live->plan.placements[node->first_port].ours;
}

bool weir_live_has_bgp(const struct weir_live *live)
{
	for (uint32_t i = 0; i < live->spec->lab.node_count; i++) {
		if (runs_speaker(live, i))
			return true;
	}
	return false;
}

int weir_live_open_bgp(struct weir_live *live, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;
	const struct weir_bgp_options options = weir_live_bgp_options(live);
	g_autoptr(GPtrArray) specs = g_ptr_array_new();
	int rc = 0;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (runs_speaker(live, i))
			g_ptr_array_add(specs, lab->nodes[i].bgp);
	}
	if (specs->len > 0 && live->network.bgp == NULL)
		rc = weir_bgp_open(&live->network.bgp, (void *)specs->pdata, specs->len, &options,
				   err);
	if (specs->len > 0 && rc == 0)
		weir_bgp_attach(live->network.bgp);
	live->worker_control.awaits_routes = specs->len > 0 && live->network.run.workload != NULL;
	return rc;
}

/* The wait is no part of the run's --duration, and no lateness during it can affect a job. */
static void begin_profile(void *context, struct weir_worker *worker)
{
	const struct weir_live *live = context;

	weir_workload_attach(live->network.run.workload, worker->index, worker->now_ps);
	worker->stop_ps = weir_live_end_ps(live, worker->now_ps);
	worker->is_waiting = false;
	worker->recent_gap_cycles = 0;
	live->network.run.statuses[worker->index].longest_gap_cycles = 0;
	for (unsigned int i = 0; i < worker->link_count; i++)
		worker->links[i].port->lateness = (struct weir_lateness){0};
}

void weir_live_serve_bgp(struct weir_live *live)
{
	struct weir_supervisor *supervisor = &live->supervisor;
	struct weir_run *run = &live->network.run;

	weir_bgp_poll(live->network.bgp);
	if (!live->worker_control.awaits_routes)
		return;

	const int rc =
		supervisor->told_to_stop || supervisor->switch_left
			? 0
			: weir_bgp_await(live->network.bgp, weir_wall_s() - supervisor->start_s,
					 &supervisor->bgp_error);

	run->quiet_s = 0;
	if (rc == -EAGAIN)
		return;
	supervisor->bgp_failure = rc;
	if (rc != 0)
		weir_workload_stop(run->workload);
	live->worker_control.awaits_routes = false;
	weir_memif_read_switch_lateness(live, &live->baseline);
	weir_live_ask_each(live, begin_profile, live);
}

void weir_live_leave_bgp(struct weir_live *live)
{
	struct weir_bgp *bgp = live->network.bgp;

	if (bgp == NULL || live->workers[0].status.exited)
		return;
	weir_bgp_freeze(bgp);
	while (!weir_bgp_leave(bgp)) {
		weir_bgp_poll(bgp);
		weir_event_loop_run(live->options->loop, LEAVE_POLL_US);
	}
}
