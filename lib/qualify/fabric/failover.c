/* SPDX-License-Identifier: BSD-3-Clause */
/* Each link between switches goes down or silent in turn, under probes that cross it both ways. */
#include <inttypes.h>

#include "qualify/fabric/bfd.h"
#include "qualify/fabric/blame.h"
#include "qualify/fabric/link_command.h"
#include "qualify/fabric/tests.h"
#include "text/name_list.h"

/* Probes are sent this often in the time that the lab allows an outage. */
#define PROBES_PER_OUTAGE 200
#define MOST_PROBES 200000
#define TOLERANCE 0.05
/* A trial lasts this many allowed outages. If flows are still lost, the next is longer. */
#define FIRST_LENGTH 3
#define GROWTH 8
#define MOST_GROWTHS 3
/* On the wall clock. Live, weir's routers look at their links every 5 ms. */
#define LIVE_LOOK_PS (10 * WEIR_MS)
#define LIVE_MOST_PS (30 * WEIR_S)
#define COMMAND_LEAD_PS (300 * WEIR_MS)
#define COMMAND_FIRST_PS (500 * WEIR_MS)
/* A session that is down sends once a second. */
#define SESSION_RETURN_PS (1500 * WEIR_MS)
#define OWN_STALLS 50

/* Probes along one path over the link. */
struct crossing {
	const struct weir_fabric_path *path; /* or NULL, if there is none that can fail over */
	uint32_t repairer; /* the last switch on it that has another way */
	uint64_t allowed_ps;
	const struct weir_trial_stream *stream;
	uint64_t lost_frames;
	uint64_t outage_ps;
	bool is_over; /* the probes arrived again before the trial ended */
};

struct cut {
	uint32_t port;
	struct crossing crossings[2];
	bool by_command;
	uint64_t gap_ps; /* between probes */
	uint64_t stall_ps; /* the longest for which the tester lost its CPU */
};

struct failover {
	struct weir_blame blame;
	enum weir_event_kind kind;
	bool *is_named; /* by node: a reason has named it */
	bool *is_timed; /* by node: it had to move some flows */
	bool *is_slow; /* by port: its switch went on sending by it for too long */
	struct crossing worst;
	uint64_t worst_gap_ps;
	unsigned int links;
	unsigned int external_links; /* that could not be taken down */
};

static uint64_t on_lab_clock(const struct weir_tester_setup *tester, uint64_t wall_ps)
{
	return tester->live ? (uint64_t)((double)wall_ps / tester->slowdown) : 0;
}

static bool has_other_way(const struct weir_lab *lab, const struct weir_fabric_path *path,
			  uint32_t node, uint32_t port)
{
	struct weir_route_query query = weir_route_between(path->from, path->to);

	query.cut = port;
	query.first_switch = node;

	g_autoptr(GArray) links = weir_route_links(lab, query);

	return links->len > 0;
}

/*
 * Finds the switch that must move the flows. A switch before the link's own hears of the failure
 * only by computed routes, and all of those up to the link must then follow.
 */
static bool find_repairer(const struct weir_lab *lab, uint32_t port, struct crossing *crossing)
{
	const struct weir_fabric_path *path = crossing->path;
	const uint32_t cut_hop = weir_path_link(path, port)->hop;
	bool is_computed = true;

	crossing->allowed_ps = 0;
	for (unsigned int i = path->links->len; i-- > 1;) {
		const struct weir_route_link *link = weir_route_link_at(path->links, i);
		const uint32_t index = lab->ports[link->port].node;
		const struct weir_switch_spec *sw = &lab->nodes[index].sw;

		if (link->hop > cut_hop || (link->hop == cut_hop && link->port != port))
			continue;
		is_computed &= sw->mode == WEIR_MODE_ROUTER && sw->auto_routes &&
			       sw->given_routes.route_count == 0;
		crossing->allowed_ps = MAX(crossing->allowed_ps, sw->failover_ps);
		crossing->repairer = index;
		if ((link->port == port || is_computed) && has_other_way(lab, path, index, port))
			return true;
	}
	return false;
}

static struct crossing find_crossing(const struct failover *failover, uint32_t port)
{
	const GPtrArray *paths = failover->blame.paths->by_port[port];
	struct crossing best = {0};

	for (unsigned int i = 0; i < paths->len; i++) {
		struct crossing crossing = {.path = paths->pdata[i]};

		if ((best.path == NULL || crossing.path->links->len < best.path->links->len) &&
		    crossing.path->stray_hop == 0 &&
		    find_repairer(failover->blame.lab, port, &crossing))
			best = crossing;
	}
	if (failover->kind == WEIR_EVENT_LINK_SILENT)
		best.allowed_ps += weir_bfd_link_detection_ps(failover->blame.lab, port);
	return best;
}

/* The outage runs from the first probe that was lost to the last, so it needs no other clock. */
static void read_outage(struct crossing *crossing, uint64_t gap_ps, uint64_t calm_ps)
{
	const struct weir_stream_trace *trace = crossing->stream->trace;
	g_autofree bool *arrived = WEIR_SCRATCH(bool, trace->capacity);
	uint32_t first = 0, end = trace->sent_count;

	for (uint32_t i = 0; i < trace->arrival_count; i++)
		arrived[MIN(trace->arrivals[i].seq, trace->capacity - 1)] = true;
	while (first < end && arrived[first])
		first++;
	while (first < end && arrived[end - 1])
		end--;
	crossing->lost_frames = weir_trial_lost_frames(crossing->stream);
	crossing->outage_ps =
		first < end ? trace->sent_ps[end - 1] - trace->sent_ps[first] + gap_ps : 0;
	crossing->is_over = first == end || (trace->sent_count - end) * gap_ps >= calm_ps;
}

/* Live, weir's switches run only during trials. BFD and the routes need one to take a link back. */
static int let_recover(struct weir_case *c, const struct cut *cut, uint64_t allowed_ps)
{
	const struct weir_port_spec *port = &c->tester->lab->ports[cut->port];
	const struct weir_fabric_path *path = cut->crossings[0].path ?: cut->crossings[1].path;
	struct weir_fabric_trial t;

	if (!c->tester->live || cut->by_command || !(port->bfd.enabled || port->lacp.enabled))
		return 0;
	weir_fabric_trial_init(&t, c);
	weir_fabric_make_probes(
		&t, weir_fabric_trial_add_path(&t, path, (struct weir_trial_stream){0}),
		PROBES_PER_OUTAGE, (SESSION_RETURN_PS + allowed_ps) / PROBES_PER_OUTAGE);
	return weir_case_run(&t.c, &t.trial);
}

/* Returns through *is_over whether the trial was long enough. */
static int run_cut(struct failover *failover, struct cut *cut, uint64_t allowed_ps,
		   uint64_t after_ps, bool *is_over)
{
	struct weir_case *c = failover->blame.c;
	const struct weir_tester_setup *tester = c->tester;
	const uint64_t lead_ps =
		cut->by_command ? on_lab_clock(tester, COMMAND_LEAD_PS) : allowed_ps / 8;
	const struct weir_event_spec event = {.name = "cut",
					      .kind = failover->kind,
					      .port = cut->port,
					      .at_ps = lead_ps,
					      .duration_ps = WEIR_NEVER};
	struct weir_fabric_trial t;
	double done_s = 0;

	cut->gap_ps = MAX(MAX(allowed_ps, after_ps / FIRST_LENGTH / GROWTH) / PROBES_PER_OUTAGE,
			  (lead_ps + after_ps) / MOST_PROBES);
	weir_fabric_trial_init(&t, c);
	for (struct crossing *crossing = cut->crossings; crossing < cut->crossings + 2;
	     crossing++) {
		if (crossing->path == NULL)
			continue;

		struct weir_trial_stream *stream = weir_fabric_trial_add_path(
			&t, crossing->path,
			(struct weir_trial_stream){.priority = weir_fabric_lossy_priority(c),
						   .traced = true});

		weir_fabric_make_probes(&t, stream, (lead_ps + after_ps) / cut->gap_ps,
					cut->gap_ps);
		crossing->stream = stream;
	}
	t.trial.event = cut->by_command ? NULL : &event;

	const int rc = cut->by_command
			       ? weir_link_command_run_trial(&t, cut->port,
							     weir_seconds(COMMAND_LEAD_PS), &done_s)
			       : weir_case_run(&t.c, &t.trial);

	cut->stall_ps = t.trial.longest_gap_ps;
	*is_over = done_s / tester->slowdown < weir_seconds(lead_ps + after_ps - allowed_ps);
	for (unsigned int i = 0; rc == 0 && i < 2; i++) {
		if (cut->crossings[i].path == NULL)
			continue;
		read_outage(&cut->crossings[i], cut->gap_ps, after_ps / FIRST_LENGTH / 2);
		*is_over &= cut->crossings[i].is_over;
	}
	return rc ?: let_recover(c, cut, allowed_ps);
}

static uint64_t slack_ps(const struct weir_tester_setup *tester, uint64_t allowed_ps)
{
	return (uint64_t)(TOLERANCE * (double)allowed_ps) + weir_tester_settle_ps(tester) +
	       on_lab_clock(tester, LIVE_LOOK_PS);
}

static bool is_slow(const struct weir_tester_setup *tester, const struct cut *cut,
		    const struct crossing *crossing)
{
	return crossing->path != NULL &&
	       crossing->outage_ps >
		       crossing->allowed_ps + slack_ps(tester, crossing->allowed_ps) + cut->gap_ps;
}

/*
 * Whether the tester's stalls could account for an outage. They also hold up weir's own switches,
 * whose BFD counts little of each stall, and so times out later.
 */
static bool is_in_doubt(const struct weir_tester_setup *tester, const struct cut *cut)
{
	const uint64_t doubt_ps = (cut->by_command ? 2 : OWN_STALLS) * cut->stall_ps;

	for (unsigned int i = 0; i < 2; i++) {
		struct crossing least = cut->crossings[i];

		least.outage_ps = weir_time_before(least.outage_ps, doubt_ps);
		if (is_slow(tester, cut, &least))
			return false;
	}
	return true;
}

static int measure(struct failover *failover, struct cut *cut)
{
	const struct weir_tester_setup *tester = failover->blame.c->tester;
	const uint64_t lab_ps = MAX(cut->crossings[0].allowed_ps, cut->crossings[1].allowed_ps);
	const uint64_t allowed_ps = lab_ps + slack_ps(tester, lab_ps);
	uint64_t after_ps = FIRST_LENGTH * allowed_ps +
			    (cut->by_command ? on_lab_clock(tester, COMMAND_FIRST_PS) : 0);
	bool is_over = false;
	int rc = run_cut(failover, cut, allowed_ps, after_ps, &is_over);

	/* Once one outage has failed the test, a lower bound will do for the others. */
	for (int i = 0; rc == 0 && !is_over && i < MOST_GROWTHS &&
			(cut->by_command || !failover->blame.c->failed);
	     i++) {
		after_ps *= GROWTH;
		if (tester->live && after_ps > on_lab_clock(tester, LIVE_MOST_PS))
			break;
		rc = run_cut(failover, cut, allowed_ps, after_ps, &is_over);
	}
	return rc;
}

/* A router that is slow to reroute fails when the link goes down too, so this blames the link. */
static void blame_session(struct failover *failover, uint32_t port, const char *outage)
{
	struct weir_case *c = failover->blame.c;
	const uint32_t peer = c->tester->lab->ports[port].peer;

	failover->is_slow[port] = true;
	if (!failover->is_slow[peer] && weir_has_room_for_reason(c))
		weir_case_fail(c,
			       "%s, to %s: when the link went silent, %s: BFD noticed late, or a "
			       "router is slow to move flows, which fabric-failover would show",
			       weir_port_name(c, port), weir_port_name(c, peer), outage);
}

static void blame_repairer(struct failover *failover, const struct crossing *crossing,
			   uint32_t port, const char *outage)
{
	struct weir_case *c = failover->blame.c;
	const struct weir_port_spec *ports = c->tester->lab->ports;

	WEIR_FOR_EACH_LINK(link, crossing->path->links) {
		if (ports[link->port].node == crossing->repairer &&
		    (link->port == port || crossing->repairer != ports[port].node))
			failover->is_slow[link->port] = true;
	}
	if (!failover->is_named[crossing->repairer] && weir_has_room_for_reason(c))
		weir_case_fail(
			c,
			"%s: it is slow to move flows: when the link from %s to %s went down, %s",
			weir_node_name(c, crossing->repairer), weir_port_name(c, port),
			weir_port_name(c, ports[port].peer), outage);
	failover->is_named[crossing->repairer] = true;
}

static void judge(struct failover *failover, const struct cut *cut, const struct crossing *crossing,
		  uint32_t port)
{
	struct weir_case *c = failover->blame.c;
	struct weir_error outage;

	if (crossing->path == NULL)
		return;
	weir_blame_clear(&failover->blame, port);
	failover->is_timed[crossing->repairer] = true;
	if (crossing->outage_ps >= failover->worst.outage_ps) {
		failover->worst = *crossing;
		failover->worst_gap_ps = cut->gap_ps;
	}
	if (!is_slow(c->tester, cut, crossing))
		return;
	c->on_failure(c->context, c);
	weir_error_set(&outage, "frames from %s to %s were lost for %s%s, and the lab allows %s",
		       weir_node_name(c, crossing->path->from),
		       weir_node_name(c, crossing->path->to), crossing->is_over ? "" : "at least ",
		       WEIR_SHOW_TIME(weir_seconds(crossing->outage_ps)),
		       WEIR_SHOW_TIME(weir_seconds(crossing->allowed_ps)));
	if (failover->kind == WEIR_EVENT_LINK_SILENT)
		blame_session(failover, port, outage.text);
	else
		blame_repairer(failover, crossing, port, outage.text);
}

static int test_link(struct failover *failover, uint32_t port)
{
	struct weir_case *c = failover->blame.c;
	const struct weir_tester_setup *tester = c->tester;
	const uint32_t peer = tester->lab->ports[port].peer;
	struct cut cut = {
		.port = port,
		.crossings = {find_crossing(failover, port), find_crossing(failover, peer)},
		.by_command = !weir_testbed_has_port(tester->testbed, port) ||
			      !weir_testbed_has_port(tester->testbed, peer),
	};
	unsigned int attempts = 0;
	int rc;

	if (cut.crossings[0].path == NULL && cut.crossings[1].path == NULL)
		return 0;
	if (cut.by_command &&
	    (tester->link_command == NULL || failover->kind != WEIR_EVENT_LINK_DOWN)) {
		failover->external_links++;
		return 0;
	}
	do
		rc = measure(failover, &cut);
	while (rc == 0 && ++attempts < weir_fabric_attempts(c) &&
	       (is_slow(tester, &cut, &cut.crossings[0]) ||
		is_slow(tester, &cut, &cut.crossings[1])));
	if (rc != 0)
		return rc;
	if ((is_slow(tester, &cut, &cut.crossings[0]) ||
	     is_slow(tester, &cut, &cut.crossings[1])) &&
	    is_in_doubt(tester, &cut))
		return WEIR_FAIL(
			c->err, EAGAIN,
			"the tester lost its CPU for %s, which may have lengthened an outage",
			WEIR_SHOW_TIME(weir_seconds(cut.stall_ps)));
	if (cut.by_command && cut.crossings[0].lost_frames + cut.crossings[1].lost_frames == 0)
		weir_case_note(c,
			       "%s: no frame was lost, so its flows had moved first, or "
			       "--link-command did not take it down",
			       weir_port_name(c, port));
	failover->links++;
	judge(failover, &cut, &cut.crossings[0], port);
	judge(failover, &cut, &cut.crossings[1], peer);
	return 0;
}

/* A spine with one link to each leaf never has to move a flow, so a slow one loses no frame. */
static void note_untimed(const struct failover *failover)
{
	const struct weir_lab *lab = failover->blame.lab;
	json_t *names = json_array();

	for (uint32_t i = 0; lab->nodes[i].kind == WEIR_NODE_SWITCH; i++) {
		if (!failover->is_timed[i])
			json_array_append_new(names, json_string(lab->nodes[i].name));
	}

	g_autofree char *text = weir_names_text(names);

	if (json_array_size(names) > 0)
		weir_case_note(failover->blame.c,
			       "the failover of %.400s was not timed: other switches move the "
			       "flows first, or there is no other path",
			       text);
	json_decref(names);
}

static void record(const struct failover *failover)
{
	struct weir_case *c = failover->blame.c;

	if (failover->links == 0)
		return;
	if (failover->kind == WEIR_EVENT_LINK_DOWN)
		note_untimed(failover);
	weir_case_measured(c, "links", failover->links, NAN);
	weir_case_measured(c, "failover_s", weir_seconds(failover->worst.outage_ps),
			   weir_seconds(failover->worst_gap_ps));
	weir_case_expected(c, "failover_s", weir_seconds(failover->worst.allowed_ps));
	weir_case_measured(c, "lost_frames", (double)failover->worst.lost_frames, NAN);
	weir_case_measured(c, "probe_gap_s", weir_seconds(failover->worst_gap_ps), NAN);
}

static int fail_each_link(struct weir_case *c, enum weir_event_kind kind)
{
	const struct weir_lab *lab = c->tester->lab;
	g_autofree bool *is_named = WEIR_SCRATCH(bool, lab->node_count);
	g_autofree bool *is_timed = WEIR_SCRATCH(bool, lab->node_count);
	g_autofree bool *slow = WEIR_SCRATCH(bool, lab->port_count);
	struct failover failover = {
		.kind = kind, .is_named = is_named, .is_timed = is_timed, .is_slow = slow};
	const bool is_silent = kind == WEIR_EVENT_LINK_SILENT;
	int rc = weir_blame_begin(
		&failover.blame, c,
		is_silent ? "those ports have no BFD, no flow uses them, or the lab's routes have "
			    "no other path"
			  : "no flow uses those ports, or the lab's routes have no other path");

	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		if (weir_port_is_inner(lab, port) && port < lab->ports[port].peer &&
		    (!is_silent || weir_bfd_link_detection_ps(lab, port) != 0))
			rc = test_link(&failover, port);
	}
	if (failover.external_links > 0)
		failover.blame.untested =
			is_silent
				? "weir cannot silence a link between switches that it does not run"
				: "weir cannot take down a link between switches that it does not "
				  "run, without --link-command";
	record(&failover);
	rc = weir_blame_finish(&failover.blame, rc);
	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (slow[port])
			json_array_append_new(json_object_get(c->test, "failed_ports"),
					      json_string(weir_port_name(c, port)));
	}
	return rc;
}

int weir_fabric_test_failover(struct weir_case *c)
{
	return fail_each_link(c, WEIR_EVENT_LINK_DOWN);
}

int weir_fabric_test_silent_failover(struct weir_case *c)
{
	return weir_bfd_skip_without(c) ? 0 : fail_each_link(c, WEIR_EVENT_LINK_SILENT);
}
