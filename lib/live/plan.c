/* SPDX-License-Identifier: BSD-3-Clause */
/* What each port of a live run is attached to, and which worker polls it. */
#include "live/plan.h"

#include <glib.h>

#include "base/rng.h"
#include "ethdev/eal.h"
#include "live/timed_link.h"
#include "mpi/comm.h"
#include "peer/abilities.h"
#include "spec/credit_plan.h"

/* The longest that a port waits for a weir switch's XON, on the wall clock. */
#define HOLD_PS (5 * WEIR_S)
/* A slow port may catch up by this many of its longest frames, even beyond tester.catch_up. */
#define CATCH_UP_FRAMES 8

static bool is_ours(const struct weir_node_spec *node, enum weir_scope scope)
{
	if (node->kind == WEIR_NODE_HOST)
		return (scope & WEIR_SCOPE_HOSTS) != 0 && !weir_node_is_peer(node);
	return (scope & WEIR_SCOPE_SWITCHES) != 0 && !node->sw.external;
}

static int choose_link(const struct weir_lab *lab, const struct weir_port_spec *port,
		       enum weir_scope scope, enum weir_link_kind *kind, struct weir_error *err)
{
	*kind = port->device != NULL ? WEIR_LINK_DEVICE : WEIR_LINK_NONE;
	if (port->device != NULL || port->peer == WEIR_NO_PORT)
		return 0;

	const struct weir_port_spec *peer = &lab->ports[port->peer];
	const struct weir_node_spec *node = &lab->nodes[peer->node];

	if (!is_ours(node, WEIR_SCOPE_ALL))
		return WEIR_FAIL(err, EINVAL,
				 "it needs a device, since %s is %s; or try the lab with weir sim",
				 node->name, weir_node_is_peer(node) ? "a peer" : "external");
	if (peer->device != NULL)
		return WEIR_FAIL(
			err, EINVAL,
			"it needs a device, since the other end of its link, %s.%s, has one",
			node->name, peer->name);
	*kind = is_ours(node, scope) ? WEIR_LINK_RING : WEIR_LINK_MEMIF;
	return 0;
}

/* Whether every XOFF from this end is sure to be followed by its XON, which nothing may lose. */
static bool always_sends_xon(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	const struct weir_node_spec *node = &lab->nodes[port->node];

	return port->impair.bit_error_rate == 0 &&
	       (node->kind != WEIR_NODE_SWITCH || !node->sw.pass.pfc);
}

static struct weir_attachment attach(const struct weir_plan *plan, const struct weir_lab *lab,
				     const struct weir_port_spec *port, enum weir_link_kind kind,
				     double slowdown)
{
	const bool own_link = kind == WEIR_LINK_RING || kind == WEIR_LINK_MEMIF;

	/* A frame that crosses from one worker to another can be late by their skew, each way. */
	if (plan->lockstep.on)
		return (struct weir_attachment){
			.catch_up_ps = 2 * plan->lockstep.skew_ps,
			.timestamps = own_link,
		};

	const uint64_t burst_bytes = (uint64_t)CATCH_UP_FRAMES * weir_port_max_frame_bytes(port);
	const bool holds = own_link && always_sends_xon(lab, port) &&
			   always_sends_xon(lab, &lab->ports[port->peer]);
	struct weir_attachment attachment = {
		.catch_up_ps = RTE_MAX(lab->tester.catch_up_ps,
				       weir_bytes_to_ps(burst_bytes, port->speed_bps)),
		.peer_holds = holds,
		.on_device = kind == WEIR_LINK_DEVICE,
		.timestamps = own_link,
		.may_be_late = true,
	};

	if (holds && lab->nodes[lab->ports[port->peer].node].kind == WEIR_NODE_SWITCH)
		attachment.hold_ps = (uint64_t)((double)HOLD_PS / slowdown);
	return attachment;
}

/*
 * Whether lockstep is possible. Devices and real NICs cannot wait for weir's clock. Nor can several
 * generator processes without a switch, through which they would keep in step.
 */
static bool allows_lockstep(const struct weir_lab *lab, const struct weir_run_options *options)
{
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (lab->ports[i].device != NULL)
			return false;
	}
	return options->slowdown > 1 && weir_lab_first_peer(lab) == NULL &&
	       (options->comm == NULL || lab->nodes[0].kind == WEIR_NODE_SWITCH);
}

/* Both ends of a ring are one link, which is counted at its first port. */
static bool begins_link(const struct weir_plan *plan, const struct weir_lab *lab, uint32_t port)
{
	return plan->kinds[port] == WEIR_LINK_RING ? port < lab->ports[port].peer
						   : plan->kinds[port] != WEIR_LINK_NONE;
}

/* Assigns links to workers in consecutive blocks. Both ends of a ring go to the same worker. */
static void assign_workers(struct weir_plan *plan, const struct weir_lab *lab)
{
	uint64_t links = 0, link = 0;

	for (uint32_t i = 0; i < lab->port_count; i++)
		links += begins_link(plan, lab, i);
	for (uint32_t i = 0; i < lab->port_count && link < links; i++) {
		if (!begins_link(plan, lab, i))
			continue;
		plan->placements[i].options.worker = (unsigned int)(link++ * plan->workers / links);
		if (plan->kinds[i] == WEIR_LINK_RING)
			plan->placements[lab->ports[i].peer].options.worker =
				plan->placements[i].options.worker;
	}
}

/*
 * Puts all hosts of a server on one worker, since they share the state of its scale-up link. So do
 * the members of a host's LAG, which share its flow ends.
 */
static void keep_servers_together(struct weir_plan *plan, const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (node->kind != WEIR_NODE_HOST || node->host.is_second_plane)
			continue;

		unsigned int worker =
			plan->placements[lab->nodes[i - node->host.rail].first_port].options.worker;

		for (uint32_t p = node->first_port; p < node->first_port + node->port_count; p++)
			plan->placements[p].options.worker = worker;
		if (node->host.second_plane_node != 0)
			plan->placements[lab->nodes[node->host.second_plane_node].first_port]
				.options.worker = worker;
	}
}

static uint64_t digest_port(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	const struct weir_node_spec *node = &lab->nodes[port->node];
	uint64_t digest = weir_mix64(port->speed_bps) + 2 * port->delay_ps +
			  (node->kind == WEIR_NODE_SWITCH && node->sw.cut_through);

	digest = weir_mix64(digest) + weir_port_credited(lab, (uint32_t)(port - lab->ports));
	for (const char *c = node->name; *c != '\0'; c++)
		digest = weir_mix64(digest + (unsigned char)*c);
	for (const char *c = port->name; *c != '\0'; c++)
		digest = weir_mix64(digest + (unsigned char)*c);
	return digest;
}

/* What the hosts rely on in any switch, and not only in those to which they are linked. */
static uint64_t digest_switches(const struct weir_lab *lab)
{
	uint64_t digest = 0;

	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++) {
		if (node->kind != WEIR_NODE_SWITCH)
			continue;

		const uint64_t domain =
			node->telemetry.enabled ? node->telemetry.namespace_id + 1 : 0;
		const uint64_t features = domain << 1 | node->sw.reduction.enabled;

		if (features != 0)
			digest += weir_mix64(features << 32 | g_str_hash(node->name));
	}
	return digest;
}

/* Adds a memif link. The result must be the same from either end, and in any order. */
static void add_to_parameters(struct weir_session_parameters *parameters,
			      const struct weir_lab *lab, const struct weir_port_spec *port)
{
	const struct weir_port_spec *peer = &lab->ports[port->peer];
	uint32_t frame_bytes = WEIR_MEMIF_STAMP_BYTES + RTE_MAX(weir_port_max_link_bytes(port),
								weir_port_max_link_bytes(peer));

	if (parameters->link_count++ == 0)
		parameters->links_digest = digest_switches(lab);
	parameters->links_digest += weir_mix64(digest_port(lab, port) + digest_port(lab, peer));
	parameters->max_frame_bytes = RTE_MAX(parameters->max_frame_bytes, frame_bytes);
}

static int place_port(struct weir_plan *plan, const struct weir_lab *lab, uint32_t index,
		      const struct weir_run_options *options, struct weir_error *err)
{
	static const char *const names[] = {
		[WEIR_LINK_RING] = "ring",
		[WEIR_LINK_MEMIF] = "memif",
		[WEIR_LINK_DEVICE] = "device",
	};
	const struct weir_port_spec *port = &lab->ports[index];
	enum weir_link_kind kind;
	int rc = choose_link(lab, port, options->scope, &kind, err);

	if (rc != 0) {
		weir_error_prefix(err, "%s: port %s.%s", lab->path, lab->nodes[port->node].name,
				  port->name);
		return rc;
	}
	plan->is_memif[index] = kind == WEIR_LINK_MEMIF;
	if (kind == WEIR_LINK_MEMIF)
		add_to_parameters(&plan->parameters, lab, port);
	if (options->comm != NULL && !weir_comm_runs(options->comm, port->node)) {
		plan->parameters.absent_links += kind == WEIR_LINK_MEMIF;
		return 0;
	}
	plan->kinds[index] = kind;
	plan->placements[index] = (struct weir_placement){
		.ours = true,
		.options = {.linked = kind != WEIR_LINK_NONE,
			    .knows_peer = kind != WEIR_LINK_DEVICE},
		.attachment = attach(plan, lab, port, kind, options->slowdown),
	};
	if (kind == WEIR_LINK_DEVICE)
		plan->devices[plan->device_count++] = port->device;
	if (kind != WEIR_LINK_NONE)
		plan->links =
			plan->links == NULL || plan->links == names[kind] ? names[kind] : "mixed";
	return 0;
}

int weir_plan_make(struct weir_plan *plan, const struct weir_spec *spec,
		   const struct weir_run_options *options, struct weir_error *err)
{
	const struct weir_lab *lab = &spec->lab;
	int rc = weir_eal_count_workers(options->lcores, err);

	*plan = (struct weir_plan){
		.kinds = g_new0(enum weir_link_kind, lab->port_count),
		.placements = g_new0(struct weir_placement, lab->port_count),
		.is_memif = g_new0(bool, lab->port_count),
		.devices = g_new0(const char *, lab->port_count),
		.workers = (unsigned int)rc,
		.parameters = {.slowdown = options->slowdown,
			       .ring_slots = lab->tester.ring_slots,
			       .comm = options->comm != NULL ? weir_comm_id(options->comm) : 0},
	};
	if (rc < 0)
		return rc;
	if (allows_lockstep(lab, options))
		plan->lockstep = weir_lockstep_plan(lab, plan->workers);
	plan->parameters.lockstep = plan->lockstep.on;
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (is_ours(&lab->nodes[lab->ports[i].node], options->scope) &&
		    (rc = place_port(plan, lab, i, options, err)) != 0)
			return rc;
	}
	if (plan->links == NULL && (options->scope & WEIR_SCOPE_HOSTS) != 0 &&
	    weir_lab_first_peer(lab) != NULL)
		plan->links = "none";
	if (plan->links == NULL)
		return WEIR_FAIL(
			err, EINVAL,
			"%s: there is nothing to run: it has no %s with a link or a device",
			lab->path,
			options->scope == WEIR_SCOPE_SWITCHES ? "switch of weir's own" : "host");
	assign_workers(plan, lab);
	keep_servers_together(plan, lab);
	weir_plan_memory(plan, spec, options->awaits_profiles);
	return 0;
}

void weir_plan_free(struct weir_plan *plan)
{
	free(plan->kinds);
	free(plan->placements);
	free(plan->is_memif);
	free(plan->devices);
}
