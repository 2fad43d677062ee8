/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out whether each link is up, from its carrier, its admin state and its link group. */
#include "base/wall_clock.h"
#include "live/change.h"
#include "rib/rib.h"
#include "spec/link_group.h"

/* How long a link that we have just brought up may take to train, on the wall clock. */
#define TRAINING_S 10.0

struct link_change {
	struct weir_link *link;
	bool down;
	bool forced; /* by us, so what still arrives is lost too */
	uint64_t lost_frames; /* in its device, before we knew */
	uint64_t link_bps; /* at which its NIC's link has come up, or 0 */
};

static bool is_of_switch(const struct weir_live *live, uint32_t port)
{
	const struct weir_lab *lab = &live->spec->lab;

	return lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH;
}

/* A missing carrier is not a lost link while we hold the link down, or while it trains after. */
static void poll_carrier(struct weir_live *live, uint32_t port, double now_s)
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

static void change_shard(const struct link_change *link_change, struct weir_link *link,
			 const struct weir_worker *worker)
{
	struct weir_port *port = link->port;

	weir_fault_set_shut(port, link_change->forced, worker->now_ps);
	if (link == link_change->link && link_change->down != link->down)
		weir_port_log(port, (struct weir_log_entry){.time_ps = worker->now_ps,
							    .kind = link_change->down
									    ? WEIR_LOG_link_down
									    : WEIR_LOG_link_up});
	link->down = link_change->down;
	weir_fault_set_carrier(port, !link->down, worker->now_ps);
	weir_link_speed_set(port, link_change->link_bps);
}

static void apply_link_change(void *context, struct weir_worker *worker)
{
	const struct link_change *link_change = context;

	for (unsigned int i = 0; i < worker->link_count; i++) {
		if (worker->links[i].index == link_change->link->index)
			change_shard(link_change, &worker->links[i], worker);
	}
}

static void count_lost(void *context, struct weir_worker *worker)
{
	const struct link_change *link_change = context;
	struct weir_port *port = link_change->link->port;

	if (port->attachment.worker != worker->index)
		return;
	port->drops[WEIR_DROP_link_down] += link_change->lost_frames;
	port->counters.tx_drops += link_change->lost_frames;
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

/* Applies a link's new state. Frames are lost at once, and the switch fails over after a delay. */
static void update_link(struct weir_live *live, struct weir_link *link, double now_s)
{
	const uint32_t index = link->index;
	const struct weir_port_spec *port = link->port->spec;
	const struct weir_node_spec *node = &live->spec->lab.nodes[port->node];
	struct weir_link_state *state = &live->link_states[index];
	const bool forced = is_forced_down(live, index);
	struct link_change link_change = {
		.link = link, .down = forced || state->no_carrier, .forced = forced};

	/* A link that was down from the start never had traffic to fail over. */
	if (link_change.down != state->down)
		weir_rib_set_carrier(live->network.rib, index, !link_change.down,
				     link_change.down != link->down ? weir_live_now_ps(live) : 0);
	if (link_change.down != link->down) {
		state->changed_s = now_s;
		state->changed_ps = weir_live_now_ps(live);
		weir_live_notice(live, "the link of %s.%s is %s", node->name, port->name,
				 link_change.down ? "down" : "up");
		if (!link_change.down)
			link_change.link_bps = weir_link_speed_on_return(live, index);
	}
	if (forced != state->forced && live->devices[index].open &&
	    live->plan.kinds[index] == WEIR_LINK_DEVICE)
		force_device(live, index, forced, now_s);
	if (forced != state->forced || link_change.down != link->down)
		weir_live_ask_each(live, apply_link_change, &link_change);
	/* The device's losses are final only now that the worker has stopped sending. */
	if (link_change.down && !state->down && live->plan.kinds[index] == WEIR_LINK_DEVICE) {
		link_change.lost_frames = weir_device_blame_link(&live->devices[index]);
		weir_live_ask_each(live, count_lost, &link_change);
	}
	state->forced = forced;
	state->down = link_change.down;
}

static void install_routes(void *update, __rte_unused struct weir_worker *worker)
{
	weir_rib_install(update);
}

static void update_routes(struct weir_live *live)
{
	struct weir_rib_update *update =
		weir_rib_prepare(live->network.rib, weir_live_now_ps(live));

	if (update == NULL)
		return;
	weir_live_ask_together(live, install_routes, update);
	weir_rib_finish(update);
}

void weir_links_watch(struct weir_live *live)
{
	const double now_s = weir_wall_s();

	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->plan.kinds[i] == WEIR_LINK_DEVICE)
			poll_carrier(live, i, now_s);
	}
	for (unsigned int w = 0; w < live->plan.workers; w++) {
		for (unsigned int i = 0; i < live->workers[w].link_count; i++) {
			if (live->workers[w].links[i].port->attachment.shard == 0)
				update_link(live, &live->workers[w].links[i], now_s);
		}
	}
	update_routes(live);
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
