/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether each link of a live run is up: its device's carrier, the user's word, and passed losses.
 */
#include "base/wall_clock.h"
#include "live/change.h"
#include "spec/link_group.h"
#include "switch/switch.h"

/* Of the wall clock: how long a link that we have just raised may take to train. */
#define TRAINING_S 10.0

struct verdict {
	struct weir_link *link;
	bool down;
	bool forced; /* by us, so what still arrives is lost too */
	uint64_t lost_frames; /* in its device, before we knew */
};

static bool is_of_switch(const struct weir_live *live, uint32_t port)
{
	const struct weir_lab *lab = &live->spec->lab;

	return lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH;
}

/* A carrier that we took away ourselves says nothing, until it has had time to come back. */
static void look(struct weir_live *live, uint32_t port, double now_s)
{
	struct weir_link_state *state = &live->link_states[port];

	state->no_carrier = !weir_device_watch_link(&live->devices[port]);
	if (!state->no_carrier)
		state->trained_s = 0;
	state->lost = is_of_switch(live, port) && state->no_carrier && !state->lowered &&
		      now_s >= state->trained_s;
}

static bool is_forced_down(const struct weir_live *live, uint32_t port)
{
	WEIR_FOR_EACH_IN_LINK_GROUP(member, &live->spec->lab, port) {
		const struct weir_link_state *state = &live->link_states[member.port];

		if (state->shut || (state->lost && !live->link_states[port].lost))
			return true;
	}
	return false;
}

static void tell_port(void *context, struct weir_worker *worker)
{
	const struct verdict *verdict = context;
	struct weir_port *port = verdict->link->port;

	if (port->attachment.worker != worker->index)
		return;
	weir_fault_set_shut(port, verdict->forced, worker->now_ps);
	if (verdict->down != verdict->link->down)
		weir_port_log(port,
			      (struct weir_log_entry){.time_ps = worker->now_ps,
						      .kind = verdict->down ? WEIR_LOG_link_down
									    : WEIR_LOG_link_up});
	verdict->link->down = verdict->down;
}

static void count_lost(void *context, struct weir_worker *worker)
{
	const struct verdict *verdict = context;

	if (verdict->link->port->attachment.worker == worker->index)
		verdict->link->port->drops[WEIR_DROP_link_down] += verdict->lost_frames;
}

static void force_device(struct weir_live *live, uint32_t port, bool down, double now_s)
{
	const struct weir_port_spec *spec = &live->spec->lab.ports[port];
	struct weir_link_state *state = &live->link_states[port];
	const int rc =
		down || state->lowered ? weir_device_set_link(&live->devices[port], !down) : 0;

	if (state->lowered)
		state->trained_s = now_s + TRAINING_S;
	state->lowered = down && rc == 0;
	if (rc != 0)
		weir_live_notice(live, "the device of %s.%s cannot take its link %s: %s",
				 live->spec->lab.nodes[spec->node].name, spec->name,
				 down ? "down" : "up", strerror(-rc));
}

/* Frames are lost from when the link goes. Routes follow after the failover time, both ways. */
static void follow(struct weir_live *live, struct weir_link *link, double now_s)
{
	const uint32_t index = link->index;
	const struct weir_port_spec *port = link->port->spec;
	const struct weir_node_spec *node = &live->spec->lab.nodes[port->node];
	struct weir_link_state *state = &live->link_states[index];
	const bool forced = is_forced_down(live, index);
	struct verdict verdict = {
		.link = link, .down = forced || state->no_carrier, .forced = forced};

	if (verdict.down != link->down) {
		state->changed_s = now_s;
		state->changed_ps = weir_live_now_ps(live);
		weir_live_notice(live, "the link of %s.%s is %s", node->name, port->name,
				 verdict.down ? "down" : "up");
	}
	if (forced != state->forced && live->devices[index].open &&
	    live->plan.kinds[index] == WEIR_LINK_DEVICE)
		force_device(live, index, forced, now_s);
	if (forced != state->forced || verdict.down != link->down)
		weir_live_ask_each(live, tell_port, &verdict);
	/* Only now has its worker stopped sending. */
	if (verdict.down && !state->down && live->plan.kinds[index] == WEIR_LINK_DEVICE) {
		verdict.lost_frames = weir_device_blame_link(&live->devices[index]);
		weir_live_ask_each(live, count_lost, &verdict);
	}
	if (verdict.down != state->down)
		weir_reroute_schedule(live, weir_live_now_ps(live));
	state->forced = forced;
	state->down = verdict.down;
	if (node->kind == WEIR_NODE_SWITCH &&
	    (state->changed_s == 0 ||
	     weir_live_now_ps(live) >= state->changed_ps + node->sw.failover_ps))
		weir_switch_set_failed(live->network.switches[port->node], index - node->first_port,
				       state->down);
}

void weir_links_watch(struct weir_live *live)
{
	const double now_s = weir_wall_s();

	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->plan.kinds[i] == WEIR_LINK_DEVICE)
			look(live, i, now_s);
	}
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		for (unsigned int i = 0; i < live->workers[w].link_count; i++)
			follow(live, &live->workers[w].links[i], now_s);
	}
	weir_reroute_when_due(live, weir_live_now_ps(live));
}

void weir_links_raise(struct weir_live *live)
{
	for (uint32_t i = 0; live->link_states != NULL && i < live->spec->lab.port_count; i++) {
		if (live->link_states[i].lowered)
			force_device(live, i, false, 0);
	}
}

int weir_live_set_link(struct weir_live *live, uint32_t port, bool up, struct weir_error *err)
{
	const struct weir_lab *lab = &live->spec->lab;

	if (live->plan.kinds[port] == WEIR_LINK_NONE)
		return WEIR_FAIL(err, EINVAL, "port %s.%s has no link in this process",
				 lab->nodes[lab->ports[port].node].name, lab->ports[port].name);
	live->link_states[port].shut = !up;
	weir_links_watch(live);
	if (weir_memif_describe_switch(live, err) != 0)
		weir_live_notice(live, "%s", err->text);
	return 0;
}

bool weir_live_link_is_up(const struct weir_live *live, uint32_t port)
{
	return live->plan.kinds[port] != WEIR_LINK_NONE && !live->link_states[port].down;
}
