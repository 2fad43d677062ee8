/* SPDX-License-Identifier: BSD-3-Clause */
/* The causes of lost frames: a PFC deadlock, a profile's events, trimming, and other drops. */
#include <inttypes.h>

#include "result/causes.h"

/* Without a watchdog, a port is stuck if it was paused for this share of the run's last quarter. */
#define STUCK_SHARE 0.999
/* A transport that recovers from trimming is held up once a port trims this share of its frames. */
#define TRIMMED_SHARE 0.05
#define MAX_NAMED_PORTS 6
#define MAX_EVENTS 3

static uint64_t storms_at(const struct weir_port_stats *port)
{
	uint64_t storms = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		storms += port->priorities[p].counters.storms_detected;
	return storms;
}

/* The last interval is left out, since the run may have let go of its pauses in it. */
static bool ends_paused(const struct weir_series_part *part, uint32_t column)
{
	const uint32_t intervals = part->count / 4;
	uint64_t paused_ps = 0;

	for (uint32_t i = 0; i < intervals; i++)
		paused_ps += weir_series_at(part, part->count - 2 - i, column)->paused_ps;
	return (double)paused_ps > STUCK_SHARE * (double)(intervals * part->interval_ps);
}

/* By port: whether it is a switch's, and a pause held it for good or until its watchdog fired. */
static bool *find_stuck_ports(const struct weir_diagnosis *d)
{
	const struct weir_series *series = d->observed->series;
	bool *stuck = g_new0(bool, d->lab->port_count);

	for (const struct weir_series_part *part = series->parts;
	     part < series->parts + series->part_count; part++) {
		for (uint32_t column = 0; column < part->port_count; column++) {
			const struct weir_port_stats *port = &d->ports[part->places[column]];

			stuck[part->places[column]] =
				port->on_switch && port->paused_ps > 0 &&
				(storms_at(port) > 0 || ends_paused(part, column));
		}
	}
	return stuck;
}

/* A stuck port of the switch beyond this one, other than the link back. Or WEIR_NO_PORT. */
static uint32_t next_stuck(const struct weir_diagnosis *d, const bool *stuck, uint32_t port)
{
	const struct weir_node_spec *far = weir_node_beyond(d->lab, port, WEIR_NODE_SWITCH);

	for (uint32_t i = 0; far != NULL && i < far->port_count; i++) {
		const uint32_t next = far->first_port + i;

		if (next != d->lab->ports[port].peer && stuck[next])
			return next;
	}
	return WEIR_NO_PORT;
}

/* A port on a cycle of stuck ports, or WEIR_NO_PORT. */
static uint32_t find_cycle(const struct weir_diagnosis *d, const bool *stuck)
{
	uint32_t *walks =
		g_new0(uint32_t, d->lab->port_count); /* 1 + the start that reached each */
	uint32_t found = WEIR_NO_PORT;

	for (uint32_t start = 0; start < d->lab->port_count && found == WEIR_NO_PORT; start++) {
		uint32_t port = stuck[start] ? start : WEIR_NO_PORT;

		for (; port != WEIR_NO_PORT && walks[port] == 0; port = next_stuck(d, stuck, port))
			walks[port] = start + 1;
		if (port != WEIR_NO_PORT && walks[port] == start + 1)
			found = port;
	}
	g_free(walks);
	return found;
}

/* Hosts that hang can leave a ring of paused ports too, which drains as soon as they let go. */
static bool has_stuck_host(const struct weir_diagnosis *d, const bool *stuck)
{
	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		if (stuck[port] && weir_node_beyond(d->lab, port, WEIR_NODE_SWITCH) == NULL)
			return true;
	}
	return false;
}

static void tell_deadlock(const struct weir_diagnosis *d, const bool *stuck, uint32_t first)
{
	uint64_t storms = 0, drops = 0;
	uint32_t port = first, length = 0;

	weir_cause_begin(d, "deadlock");
	weir_cause_say(d, "%s deadlock: the queues of ",
		       weir_port_credited(d->lab, first) != 0 ? "Credit" : "PFC");
	do {
		if (length++ < MAX_NAMED_PORTS)
			weir_cause_say(d, "%s%s", length > 1 ? ", " : "", weir_cause_port(d, port));
		storms += storms_at(&d->ports[port]);
		drops += d->ports[port].drop_reasons[WEIR_DROP_watchdog_egress];
		port = next_stuck(d, stuck, port);
	} while (port != first);
	if (length > MAX_NAMED_PORTS)
		weir_cause_say(d, " and %u more", length - MAX_NAMED_PORTS);
	weir_cause_say(d, " form a cycle, in which each is paused by the next.");
	if (storms > 0)
		weir_cause_say(d,
			       " Their watchdogs fired %" PRIu64 " times, and dropped %" PRIu64
			       " frames.",
			       storms, drops);
	else
		weir_cause_say(d, " No watchdog broke it.");
}

bool weir_diagnose_deadlock(const struct weir_diagnosis *d)
{
	bool *stuck = find_stuck_ports(d);
	const uint32_t first = has_stuck_host(d, stuck) ? WEIR_NO_PORT : find_cycle(d, stuck);

	if (first != WEIR_NO_PORT)
		tell_deadlock(d, stuck, first);
	g_free(stuck);
	return first != WEIR_NO_PORT;
}

static void tell_event(const struct weir_diagnosis *d, const struct weir_event_spec *spec,
		       const json_t *event)
{
	const struct weir_node_spec *node = weir_node_of_port(d->lab, spec->port);

	weir_cause_begin(d, "link_failure");
	weir_cause_say(d, "The link from %s", weir_cause_port(d, spec->port));
	if (d->lab->ports[spec->port].peer != WEIR_NO_PORT)
		weir_cause_say(d, " to %s", weir_cause_port(d, d->lab->ports[spec->port].peer));
	weir_cause_say(d, " %s at %s (event %s), and lost %s frames.",
		       spec->kind == WEIR_EVENT_LINK_DOWN     ? "went down"
		       : spec->kind == WEIR_EVENT_LINK_SILENT ? "fell silent"
							      : "began to damage frames",
		       WEIR_SHOW(event, "at_s"), spec->name, WEIR_SHOW(event, "lost_frames"));
	if (spec->kind == WEIR_EVENT_LINK_DOWN && weir_node_has_routes(node) &&
	    weir_node_beyond(d->lab, spec->port, WEIR_NODE_SWITCH) != NULL &&
	    node->sw.failover_ps > 0 && node->sw.failover_ps < spec->duration_ps)
		weir_cause_say(d, " %s keeps sending into a dead link for its failover time, %s.",
			       node->name, WEIR_TIME_TEXT(node->sw.failover_ps));
	if (weir_result_real(event, "recovery_s") > 0)
		weir_cause_say(d, " Traffic recovered after %s.", WEIR_SHOW(event, "recovery_s"));
}

uint64_t weir_diagnose_events(const struct weir_diagnosis *d)
{
	const struct weir_profile *profile = &d->observed->spec->profile;
	uint64_t lost_frames = 0;
	unsigned int told = 0;

	for (uint32_t i = 0; i < profile->event_count && told < MAX_EVENTS; i++) {
		const json_t *event = json_object_get(json_object_get(d->result, "events"),
						      profile->events[i].name);

		if (weir_result_count(event, "lost_frames") == 0)
			continue;
		tell_event(d, &profile->events[i], event);
		lost_frames += (uint64_t)weir_result_count(event, "lost_frames");
		told++;
	}
	return lost_frames;
}

bool weir_diagnose_trimming(const struct weir_diagnosis *d)
{
	uint64_t all = 0, unusable = 0;
	uint32_t worst = 0, ports = 0;

	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		const uint64_t frames = d->ports[port].counters.trimmed_frames;

		all += frames;
		ports += frames > 0;
		unusable += d->ports[port].drop_reasons[WEIR_DROP_trimmed];
		worst = frames > d->ports[worst].counters.trimmed_frames ? port : worst;
	}

	const struct weir_port_counters *counters = &d->ports[worst].counters;

	if (all == 0 || (unusable == 0 && (double)counters->trimmed_frames <
						  TRIMMED_SHARE * (double)counters->tx_frames))
		return false;
	weir_cause_begin(d, "trimming");
	weir_cause_say(d, "A queue of %s was full, so it trimmed %" PRIu64 " frame%s.",
		       weir_cause_port(d, worst), counters->trimmed_frames,
		       counters->trimmed_frames == 1 ? "" : "s");
	if (ports > 1)
		weir_cause_say(d, " In all, %u ports trimmed %" PRIu64 ".", ports, all);
	if (unusable > 0)
		weir_cause_say(d, " Receivers that cannot use a trimmed frame dropped %" PRIu64 ".",
			       unusable);
	return true;
}

/* A port runs out of headroom if that is too small, or else if its neighbour never stops. */
static void tell_ignored_pauses(const struct weir_diagnosis *d, uint32_t port)
{
	const uint32_t peer = d->lab->ports[port].peer;

	/* A NIC may obey a pause without weir seeing it. */
	if (peer == WEIR_NO_PORT || !d->ports[peer].is_present ||
	    d->ports[peer].counters.pfc_rx_frames == 0 || d->ports[peer].paused_ps > 0 ||
	    (d->observed->tester.live && !d->ports[peer].pauses_in_software))
		return;
	weir_cause_say(d, " Its neighbour %s ignored its pauses.", weir_cause_port(d, peer));
}

void weir_diagnose_drops(const struct weir_diagnosis *d, bool skips_trimmed)
{
	uint64_t all = 0, most = 0;
	uint32_t worst = 0, ports = 0;
	enum weir_drop reason = 0;

	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		const uint64_t before = all;

		for (enum weir_drop i = 0; d->ports[port].drops > 0 && i < WEIR_DROPS; i++) {
			const uint64_t drops = d->ports[port].drop_reasons[i];

			if (skips_trimmed && i == WEIR_DROP_trimmed)
				continue;
			all += drops;
			if (drops > most) {
				most = drops;
				worst = port;
				reason = i;
			}
		}
		ports += all > before;
	}

	const struct weir_counter_info *info = &weir_drop_list.info[reason];

	weir_cause_begin(d, "drops");
	weir_cause_say(d, "%s dropped %" PRIu64 " frame%s as %s: %s.", weir_cause_port(d, worst),
		       most, most == 1 ? "" : "s", info->name, info->help);
	if (reason == WEIR_DROP_headroom_full || reason == WEIR_DROP_headroom_pool_full)
		tell_ignored_pauses(d, worst);
	if (all > most)
		weir_cause_say(d, " In all, %u port%s dropped %" PRIu64 ".", ports,
			       ports == 1 ? "" : "s", all);
}
