/* SPDX-License-Identifier: BSD-3-Clause */
/* The links of a live run: opening them, and handing them to workers. */
#include <glib.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/wall_clock.h"
#include "live/live.h"
#include "port/ring.h"
#include "port/shards.h"
#include "reader/names.h"
#include "switch/switch.h"

/* For the links of `weir switch` to connect to a generator's. */
#define LINK_PATIENCE_S 20
#define LINK_POLL_US 2000
/*
 * A pass moves up to this many bursts out of a switch port or into a host, but only one the other
 * way. So a worker that is short of time still drains an incast at the egress's rate.
 */
#define DRAINING_BURSTS 8
#define DIVIDED_PASS_SCALE 4 /* see pass_scale() */

/* Both processes number the memif links alike: in the order of their hosts' ports. */
static uint32_t memif_number(const struct weir_live *live, uint32_t port)
{
	const struct weir_lab *lab = &live->spec->lab;
	const uint32_t host_port = RTE_MAX(port, lab->ports[port].peer);
	uint32_t number = 0;

	for (uint32_t i = 0; i < lab->port_count; i++)
		number += live->plan.is_memif[i] && RTE_MAX(i, lab->ports[i].peer) < host_port;
	return number;
}

bool weir_live_is_captured(const struct weir_live *live, uint32_t index)
{
	struct weir_error unused;
	uint32_t port;

	for (unsigned int i = 0; i < live->options->capture_count; i++) {
		if (weir_lab_find_port(&live->spec->lab, live->options->captures[i].port, &port,
				       &unused) == 0 &&
		    port == index)
			return true;
	}
	return false;
}

/* Whether the run may use the times at which frames come to the port. */
static bool uses_arrival_times(const struct weir_live *live, uint32_t index)
{
	const struct weir_lab *lab = &live->spec->lab;
	const struct weir_node_spec *node = &lab->nodes[lab->ports[index].node];
	const struct weir_profile *profile = &live->spec->profile;

	if (weir_live_is_captured(live, index) || node->latency_ps != 0)
		return true;
	if (node->kind != WEIR_NODE_HOST)
		return false;
	for (uint32_t i = 0; i < profile->expectation_count; i++) {
		if (strstr(profile->expectations[i].text, "latency") != NULL)
			return true;
	}
	/* Its jobs come later, as the trials of `weir qualify` do. */
	return profile->job_count == 0;
}

static int open_device(struct weir_live *live, uint32_t index, struct weir_error *err)
{
	const struct weir_port_spec *port = &live->spec->lab.ports[index];
	struct weir_device_options options = {
		.name = port->device,
		.max_frame_bytes = weir_port_max_link_bytes(port),
		.pool = weir_pools_for_device(live, index),
		.lab = &live->spec->lab,
		.port = live->plan.kinds[index] == WEIR_LINK_DEVICE ? port : NULL,
		/* They keep drivers from their fastest receive routines. */
		.timestamps = port->nic.timestamps == WEIR_NIC_TIMESTAMPS_AUTO
				      ? uses_arrival_times(live, index)
				      : port->nic.timestamps != 0,
	};
	g_autofree char *memif = NULL;

	if (live->plan.kinds[index] == WEIR_LINK_MEMIF) {
		memif = weir_session_device(live->session, memif_number(live, index));
		options.name = memif;
		options.max_frame_bytes = live->plan.parameters.max_frame_bytes;
	}

	const int rc = weir_device_open(&live->devices[index], &options, err);
	const char *interface = rc == 0 ? weir_device_cuts_off(&live->devices[index]) : NULL;

	if (interface != NULL)
		weir_live_notice(live,
				 "%s has an IP address, but Linux will receive nothing on it until "
				 "weir ends",
				 interface);
	return rc;
}

static void time_link(struct weir_live *live, uint32_t index)
{
	const struct weir_lab *lab = live->options->actual ?: &live->spec->lab;
	const struct weir_port_spec *port = &lab->ports[index];
	struct weir_timed_link *link = &live->timed_links[index];
	struct weir_attachment *attachment = &live->plan.placements[index].attachment;

	link->cable = weir_cable_from(lab, index);
	link->of_switch = lab->nodes[port->node].kind == WEIR_NODE_SWITCH;
	link->ignores_pauses = &link->ring_ignores_pauses;
	attachment->wire = &link->wire;
	attachment->peer_ignores_pauses = &live->timed_links[port->peer].ring_ignores_pauses;
	if (live->plan.kinds[index] != WEIR_LINK_MEMIF)
		return;
	link->shared = weir_session_link_clock(live->session);
	link->number = memif_number(live, index);
	link->ignores_pauses = &link->shared->ignores_pauses[link->of_switch][link->number];
	attachment->peer_ignores_pauses =
		&link->shared->ignores_pauses[!link->of_switch][link->number];
	link->lookahead_ps = link->cable.delay_ps + weir_shortest_frame_ps(port->speed_bps);
}

static int open_link(struct weir_live *live, uint32_t index, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;
	const struct weir_device *device = &live->devices[index];

	if (live->plan.kinds[index] != WEIR_LINK_DEVICE)
		time_link(live, index);
	if (live->plan.kinds[index] == WEIR_LINK_RING) {
		live->rings[index] =
			weir_ring_create(lab->tester.ring_slots, sizeof(struct rte_mbuf *));
		live->slack_bytes +=
			weir_plan_slack(&live->plan, lab, index, lab->tester.ring_slots, true);
		return 0;
	}

	int rc = open_device(live, index, err);

	if (rc == 0)
		live->slack_bytes += weir_plan_slack(&live->plan, lab, index, device->rx_slots,
						     device->back_pressured);
	return rc;
}

int weir_links_name_port(const struct weir_live *live, uint32_t port, int rc,
			 struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;

	weir_error_prefix(err, "port %s.%s", lab->nodes[lab->ports[port].node].name,
			  lab->ports[port].name);
	return rc;
}

int weir_links_open(struct weir_live *live, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;

	live->devices = g_new0(struct weir_device, lab->port_count);
	live->rings = g_new0(struct rte_ring *, lab->port_count);
	live->link_states = g_new0(struct weir_link_state, lab->port_count);
	live->timed_links = weir_new_lines(lab->port_count, sizeof(*live->timed_links));
	for (uint32_t i = 0; i < lab->port_count; i++) {
		int rc = live->plan.kinds[i] != WEIR_LINK_NONE ? open_link(live, i, err) : 0;

		if (rc != 0)
			return weir_links_name_port(live, i, rc, err);
	}
	weir_shards_plan(live);
	weir_mq_ports_create(live);
	return 0;
}

static int await_switch(struct weir_live *live, double deadline_s, struct weir_error *err)
{
	for (bool joined = false;;) {
		enum weir_session_event event = weir_session_poll(live->session, err);

		if (event != WEIR_SESSION_QUIET && event != WEIR_SESSION_JOINED)
			return WEIR_FAIL(err, ECONNRESET, "the switch went away before the run");
		joined |= event == WEIR_SESSION_JOINED;
		if (joined && weir_memif_follow_switch(live))
			return 0;
		if (weir_live_is_told_to_stop(live))
			return WEIR_FAIL(err, EINTR, "interrupted while waiting for the switch");
		if (weir_wall_s() > deadline_s)
			return WEIR_FAIL(err, ETIMEDOUT,
					 "the switch did not connect its links in %d s",
					 LINK_PATIENCE_S);
		usleep(LINK_POLL_US);
	}
}

int weir_links_await(struct weir_live *live, struct weir_error *err)
{
	const int rc = live->session != NULL && weir_live_has_hosts(live)
			       ? await_switch(live, weir_wall_s() + LINK_PATIENCE_S, err)
			       : 0;

	return rc ?: weir_links_settle(live, err);
}

/*
 * The workers of a switch with shards wait in each pass for what the others have written. So its
 * ports move several times as many bursts in a pass, both ways.
 */
static uint8_t pass_scale(const struct weir_live *live, const struct weir_node_spec *node)
{
	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		if (live->plan.placements[i].options.shard_count > 0)
			return DIVIDED_PASS_SCALE;
	}
	return 1;
}

static void assign_to(struct weir_live *live, struct weir_worker *worker)
{
	const struct weir_lab *lab = &live->spec->lab;
	const struct weir_network *network = &live->network;

	worker->links = weir_new_lines(lab->port_count, sizeof(*worker->links));
	worker->nodes = weir_new_lines(lab->node_count, sizeof(struct weir_node *));
	if (live->plan.lockstep.on) {
		worker->lockstep = &live->worker_control.lockstep;
		worker->now_ps = worker->lockstep->workers[worker->index].now_ps;
	}
	worker->egress_interval_ps = lab->tester.catch_up_ps / 4;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		struct weir_port *port = weir_port_shard_on(network->ports[i], worker->index);

		if (live->plan.kinds[i] == WEIR_LINK_NONE || port == NULL)
			continue;

		const bool host = lab->nodes[lab->ports[i].node].kind == WEIR_NODE_HOST;
		const uint8_t scale = host ? 1 : pass_scale(live, &lab->nodes[lab->ports[i].node]);

		worker->links[worker->link_count++] = (struct weir_link){
			.port = port,
			.index = i,
			.rx_ring = live->rings[i] != NULL ? live->rings[lab->ports[i].peer] : NULL,
			.tx_ring = live->rings[i],
			.timed = live->plan.kinds[i] != WEIR_LINK_DEVICE ? &live->timed_links[i]
									 : NULL,
			.ethdev = live->devices[i].id,
			.mq_port = *weir_mq_port_of(live, i, port->attachment.shard),
			.parks = live->plan.kinds[i] == WEIR_LINK_MEMIF,
			.rx_bursts = scale * (host ? DRAINING_BURSTS : 1),
			.tx_bursts = scale * (host ? 1 : DRAINING_BURSTS),
			.rx_slots = live->rings[i] != NULL ? lab->tester.ring_slots
							   : live->devices[i].rx_slots,
			.capture = network->captures[i],
		};
	}
	for (uint32_t i = 0; i < lab->node_count; i++) {
		struct weir_port *host =
			network->hosts[i] != NULL
				? weir_port_shard_on(weir_host_port(network->hosts[i]),
						     worker->index)
				: NULL;

		if (network->switches[i] != NULL)
			worker->nodes[worker->node_count++] =
				weir_switch_worker(network->switches[i], worker->index);
		else if (host != NULL)
			worker->nodes[worker->node_count++] = host->node;
	}
	if (worker->lockstep != NULL)
		weir_link_events_init(worker, lab);
	else
		weir_idle_links_init(worker, lab);
}

void weir_links_assign(struct weir_live *live)
{
	live->worker_control.runs = &live->network.run;
	live->worker_control.lockstep.plan = live->plan.lockstep;
	live->worker_control.lockstep.worker_count = live->plan.workers;
	live->worker_control.lockstep.pools[0] = &live->host_pool;
	live->worker_control.lockstep.pools[1] = &live->device_pool;
	live->workers = weir_new_lines(live->plan.workers, sizeof(*live->workers));
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		live->workers[w].worker_control = &live->worker_control;
		live->workers[w].index = w;
		live->workers[w].status.served = live->worker_control.request.serial;
		live->workers[w].status.exited = true;
		assign_to(live, &live->workers[w]);
	}
	weir_link_speeds_assign(live);
	weir_mq_ports_assign(live);
}

struct weir_device_losses weir_links_losses(struct weir_live *live,
					    struct weir_device_losses before)
{
	struct weir_device_losses sum = {0};

	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->devices[i].open) {
			const struct weir_device_losses losses =
				weir_device_losses(&live->devices[i]);

			sum.own_frames += losses.own_frames;
			sum.link_errors += losses.link_errors;
		}
	}
	sum.own_frames -= RTE_MIN(sum.own_frames, before.own_frames);
	sum.link_errors -= before.link_errors;
	return sum;
}

/* A result has only the sums, and the user needs to know which NIC or cable to look at. */
static void name_losses(struct weir_live *live, uint32_t index)
{
	const struct weir_port_spec *port = &live->spec->lab.ports[index];
	const char *node = live->spec->lab.nodes[port->node].name;
	const struct weir_device_losses losses = weir_device_losses(&live->devices[index]);

	if (losses.own_frames > 0)
		weir_live_notice(live, "the NIC of %s.%s lost %" PRIu64 " frames", node, port->name,
				 losses.own_frames);
	if (losses.link_errors > 0)
		weir_live_notice(live, "the link of %s.%s damaged %" PRIu64 " frames", node,
				 port->name, losses.link_errors);
}

static void close_device(struct weir_live *live, uint32_t index)
{
	const struct weir_lab *lab = &live->spec->lab;
	const bool is_nic = live->devices[index].is_nic;

	if (is_nic && live->has_launched)
		name_losses(live, index);

	const int rc = weir_device_close(&live->devices[index]);

	if (is_nic && rc != 0)
		weir_live_notice(
			live, "weir could not restore all the old settings of the NIC of %s.%s: %s",
			lab->nodes[lab->ports[index].node].name, lab->ports[index].name,
			strerror(abs(rc)));
}

void weir_links_unassign(struct weir_live *live)
{
	for (unsigned int w = 0; live->workers != NULL && w < live->plan.workers; w++) {
		struct weir_worker *worker = &live->workers[w];

		for (struct weir_link *link = worker->links;
		     link < worker->links + worker->link_count; link++)
			weir_pool_put_burst(&live->device_pool, link->unsent + link->unsent_at,
					    link->unsent_count);
		weir_link_events_free(&worker->events);
		weir_idle_links_free(worker);
		free(worker->links);
		free(worker->nodes);
	}
	free(live->workers);
	live->workers = NULL;
}

/* Frames that are still on a link are freed when their pools are. */
void weir_links_close(struct weir_live *live)
{
	weir_links_unassign(live);
	weir_links_raise(live);
	free(live->link_states);
	for (uint32_t i = 0; live->devices != NULL && i < live->spec->lab.port_count; i++) {
		close_device(live, i);
		free(live->rings[i]);
	}
	weir_mq_ports_destroy(live);
	free(live->devices);
	free(live->rings);
	free(live->timed_links);
}
