/* SPDX-License-Identifier: BSD-3-Clause */
/* One speaker: its namespace and files, what bgpd says of its sessions, and its routes. */
#include <event2/event.h>
#include <libmnl/libmnl.h>
#include <math.h>
#include <unistd.h>

#include "bgp/frr_config.h"
#include "bgp/state.h"
#include "kernel/netns.h"
#include "rib/rib.h"

/* How often bgpd is asked for its sessions, before BGP has converged and after. */
#define BUSY_ASK_S 0.2
#define IDLE_ASK_S 1.0
/* BGP has converged once nothing has changed for this long. */
#define SETTLE_S 1.0
/* Changes are gathered for this long, and for this much more for each route that is rebuilt. */
#define GATHER_S 0.01
#define GATHER_S_PER_ROUTE 4e-6
/* While changes come with no pause this long, the time for each route is the longer one. */
#define FLOOD_PAUSE_S 0.1
#define FLOOD_S_PER_ROUTE 40e-6
#define LONGEST_FLOOD_BATCH_S 1.0

static int set_up_namespace(void *context, struct weir_error *err)
{
	struct weir_speaker *speaker = context;
	const int rc = weir_speaker_make_devices(speaker, err);

	if (rc != 0 || speaker->spec->is_tester)
		return rc;
	return weir_kernel_listener_open(&speaker->listener, speaker->bgp->options.base, err);
}

int weir_speaker_open(struct weir_speaker *speaker, struct weir_error *err)
{
	const struct weir_bgp_options *options = &speaker->bgp->options;
	const struct weir_bgp_spec *spec = speaker->spec;

	speaker->sessions = g_new0(struct weir_bgp_session, spec->neighbour_count);
	weir_learned_init(&speaker->learned);
	speaker->netns = weir_netns_create(set_up_namespace, speaker, err);
	if (speaker->netns == -EPERM)
		weir_error_prefix(err, "it needs root, or else bgp.enabled = false");
	if (speaker->netns < 0)
		return speaker->netns;
	if (!spec->is_tester)
		weir_rib_set_learned(options->rib, spec->node, &(struct weir_routes){0});

	g_autofree char *zebra = weir_frr_zebra_config(options->lab, spec, speaker->has_vrfs);
	g_autofree char *bgpd = weir_frr_bgpd_config(options->lab, spec, speaker->has_vrfs);

	return weir_frr_folder_open(&speaker->folder, options->folder, spec->name, err)
		       ?: weir_frr_folder_fill(&speaker->folder, zebra, bgpd, speaker->netns, err);
}

void weir_speaker_close(struct weir_speaker *speaker)
{
	weir_frr_folder_close(&speaker->folder);
	weir_vty_close(&speaker->vty);
	weir_kernel_listener_close(&speaker->listener);
	weir_learned_free(&speaker->learned);
	for (uint32_t i = 0; i < speaker->tap_count; i++) {
		g_clear_pointer(&speaker->taps[i].readable, event_free);
		close(speaker->taps[i].fd);
	}
	g_clear_pointer(&speaker->netlink, mnl_socket_close);
	if (speaker->netns >= 0)
		close(speaker->netns);
	g_free(speaker->taps);
	g_free(speaker->sessions);
}

static void log_session(const struct weir_speaker *speaker,
			const struct weir_bgp_neighbour *neighbour, bool is_up)
{
	const struct weir_bgp_options *options = &speaker->bgp->options;
	const uint32_t port = speaker->spec->interfaces[neighbour->interface].port;
	char text[WEIR_IP_TEXT_BYTES];

	weir_bgp_notice(speaker->bgp, "the BGP session of %s with %s is %s", speaker->spec->name,
			weir_bgp_neighbour_name(speaker->spec, neighbour, text),
			is_up ? "up" : "down");
	options->log(options->context,
		     &(struct weir_log_entry){.port = &options->lab->ports[port],
					      .kind = is_up ? WEIR_LOG_bgp_up : WEIR_LOG_bgp_down});
}

/* Without an answer, all sessions are idle. */
static void read_sessions(struct weir_speaker *speaker, const json_t *answer, double now_s)
{
	const struct weir_bgp_spec *spec = speaker->spec;

	for (uint32_t i = 0; i < spec->neighbour_count; i++) {
		char text[WEIR_IP_TEXT_BYTES];
		const char *name = weir_bgp_neighbour_name(spec, &spec->neighbours[i], text);
		const struct weir_bgp_session last = speaker->sessions[i];
		const struct weir_bgp_session next = speaker->sessions[i] =
			weir_bgp_session_read(json_object_get(answer, name));

		if (next.has_all_routes != last.has_all_routes ||
		    next.received.prefixes != last.received.prefixes ||
		    next.sent.prefixes != last.sent.prefixes)
			speaker->changed_s = now_s;
		if ((next.state == WEIR_BGP_ESTABLISHED) != (last.state == WEIR_BGP_ESTABLISHED))
			log_session(speaker, &spec->neighbours[i],
				    next.state == WEIR_BGP_ESTABLISHED);
	}
}

static void note_exit(struct weir_speaker *speaker, double now_s)
{
	speaker->frr_exits++;
	speaker->keeps_routes_until_s = INFINITY;
	weir_bgp_notice(speaker->bgp, "the FRR of %s has exited%s", speaker->spec->name,
			speaker->spec->is_tester ? "" : "; its routes stay until it is back");
	read_sessions(speaker, NULL, now_s);
}

static void follow_bgpd(struct weir_speaker *speaker, double now_s)
{
	const bool was_running = weir_vty_is_open(&speaker->vty);
	json_auto_t *answer = weir_vty_read(&speaker->vty);

	if (was_running && !weir_vty_is_open(&speaker->vty))
		note_exit(speaker, now_s);
	if (json_is_null(answer))
		speaker->cleared_s = now_s;
	if (json_is_object(answer) && !speaker->bgp->is_frozen) {
		read_sessions(speaker, answer, now_s);
		speaker->keeps_routes_until_s =
			fmin(speaker->keeps_routes_until_s,
			     now_s + weir_seconds(speaker->spec->restart_ps));
	}
	if (speaker->must_clear && !speaker->vty.is_asking) {
		speaker->must_clear = false;
		weir_vty_ask(&speaker->vty, "clear bgp *");
	}
	if (now_s < speaker->ask_s || speaker->vty.is_asking)
		return;
	speaker->ask_s =
		now_s + (weir_speaker_has_converged(speaker, now_s) ? IDLE_ASK_S : BUSY_ASK_S);
	if (weir_vty_is_open(&speaker->vty))
		weir_vty_ask(&speaker->vty, WEIR_BGP_SHOW_SESSIONS);
	else if (weir_vty_open(&speaker->vty, speaker->folder.bgpd_socket))
		weir_vty_ask(&speaker->vty, "enable");
}

static void update_routes(struct weir_speaker *speaker, double now_s)
{
	const struct weir_kernel_tables *tables = &speaker->listener.tables;
	struct weir_routes routes;

	speaker->update_s = 0;
	speaker->updated_s = speaker->changed_s = now_s;
	if (!weir_kernel_listener_sync(&speaker->listener))
		return;
	speaker->given_changes = tables->changes;
	speaker->updates++;
	weir_learned_update(&speaker->learned, tables, speaker->keeps_routes_until_s != 0, &routes);
	weir_rib_set_learned(speaker->bgp->options.rib, speaker->spec->node, &routes);
}

/* Each batch rebuilds the whole table, so a flood that is still going on is worth waiting for. */
static bool awaits_more(const struct weir_speaker *speaker, double now_s)
{
	return now_s < speaker->heard_s + FLOOD_PAUSE_S &&
	       now_s < speaker->updated_s + fmin(FLOOD_S_PER_ROUTE * speaker->learned.entries->len,
						 LONGEST_FLOOD_BATCH_S);
}

/* A speaker can converge with its neighbours while a more distant one is still restarting. */
static bool has_all_routes_back(const struct weir_speaker *speaker, double now_s)
{
	return weir_speaker_has_converged(speaker, now_s) && !speaker->bgp->is_restarting;
}

/* The first change after a quiet time is passed on soon, and a flood of them in batches. */
static void follow_routes(struct weir_speaker *speaker, double now_s)
{
	const struct weir_kernel_tables *tables = &speaker->listener.tables;

	if (tables->changes != speaker->heard_changes)
		speaker->heard_s = now_s;
	speaker->heard_changes = tables->changes;
	if (speaker->keeps_routes_until_s != 0 &&
	    (now_s >= speaker->keeps_routes_until_s || has_all_routes_back(speaker, now_s))) {
		speaker->keeps_routes_until_s = 0;
		speaker->update_s = now_s;
	}
	if (speaker->update_s == 0 &&
	    (tables->is_stale || tables->changes != speaker->given_changes))
		speaker->update_s = fmax(
			now_s + GATHER_S,
			speaker->updated_s + GATHER_S_PER_ROUTE * speaker->learned.entries->len);
	if (speaker->update_s != 0 && now_s >= speaker->update_s && !awaits_more(speaker, now_s))
		update_routes(speaker, now_s);
}

/* bgpd's exit is seen before the routes that zebra removes because of it are passed on. */
void weir_speaker_poll(struct weir_speaker *speaker, double now_s)
{
	for (uint32_t i = 0; i < speaker->tap_count; i++)
		weir_tap_poll(&speaker->taps[i], now_s);
	follow_bgpd(speaker, now_s);
	if (!speaker->spec->is_tester && !speaker->bgp->is_frozen)
		follow_routes(speaker, now_s);
}

const struct weir_bgp_neighbour *weir_speaker_awaited(const struct weir_speaker *speaker)
{
	for (uint32_t i = 0; i < speaker->spec->neighbour_count; i++) {
		if (!speaker->sessions[i].has_all_routes)
			return &speaker->spec->neighbours[i];
	}
	return NULL;
}

bool weir_speaker_has_converged(const struct weir_speaker *speaker, double now_s)
{
	return weir_speaker_awaited(speaker) == NULL && speaker->update_s == 0 &&
	       now_s >= speaker->changed_s + SETTLE_S;
}
