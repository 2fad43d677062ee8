/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/warnings.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "base/macros.h"
#include "check/channels.h"
#include "check/lossless.h"
#include "check/trace.h"
#include "reader/names.h"
#include "result/value.h"
#include "routing/segments.h"
#include "spec/credit_plan.h"
#include "spec/direct.h"
#include "spec/matrix.h"

struct inspection {
	const struct weir_lab *lab;
	json_t *warnings;
	size_t standing; /* how many of them hold with every link up */
	const struct weir_event_spec *event; /* or NULL */
	const struct weir_channel_turns *turns; /* with every link up, or NULL if not known */
};

/* Takes over `text`. A warning that holds with every link up is not repeated for an event. */
static void warn(struct inspection *in, const char *kind, char *text)
{
	bool known = false;

	for (size_t i = 0; i < in->standing; i++)
		known |= strcmp(weir_result_text(json_array_get(in->warnings, i), "text"), text) ==
			 0;
	if (!known)
		json_array_append_new(in->warnings,
				      json_pack("{s:s, s:o}", "kind", kind, "text",
						in->event != NULL
							? json_sprintf("after event %s, %s",
								       in->event->name, text)
							: json_string(text)));
	g_free(text);
}

/* Appends a cycle of ports to `text`, as in "a.p0 -> b.p1 -> a.p0". `map` may be NULL. */
static void append_cycle(GString *text, const struct weir_lab *lab, const uint32_t *ports,
			 uint32_t count, const struct weir_channel_map *map)
{
	const unsigned int channels = map != NULL ? map->count : 1;

	for (uint32_t i = 0; i <= count; i++) {
		const uint32_t buffer = ports[i < count ? i : 0];
		const struct weir_port_spec *port = &lab->ports[buffer / channels];

		g_string_append_printf(text, "%s%s.%s", i > 0 ? " -> " : "",
				       lab->nodes[port->node].name, port->name);
		if (channels > 1)
			g_string_append_printf(text, " (priority %u)",
					       map->priorities[buffer % channels]);
	}
}

static void warn_of_loss(struct inspection *in, const struct weir_trace *trace)
{
	static const char *const causes[] = {
		[WEIR_OTHER_IP_VERSION] = "has another IP version",
		[WEIR_NO_GATEWAY] = "is in another subnet and has no gateway",
		[WEIR_NO_ROUTE] = "has no route",
		[WEIR_NO_NEIGHBOUR] = "cannot reach its next hop",
	};
	const struct weir_node_spec *nodes = in->lab->nodes;

	warn(in, "unreachable",
	     g_strdup_printf("traffic from %s to %s is lost, as %s %s (%" PRIu64 " of %" PRIu64
			     " pairs of hosts lose some or all)",
			     nodes[trace->lost_from].name, nodes[trace->lost_to].name,
			     nodes[trace->lost_fate.node].name, causes[trace->lost_fate.end],
			     trace->lost_pairs, trace->pairs));
}

static void warn_of_loop(struct inspection *in, const struct weir_trace *trace)
{
	GString *text = g_string_new("");

	g_string_printf(text,
			"the routes to %s form a loop: ", in->lab->nodes[trace->loop_to].name);
	append_cycle(text, in->lab, trace->loop_ports, trace->loop_length, NULL);
	g_string_append_printf(text, " (hosts with such routes: %u)", trace->looping_hosts);
	warn(in, "routing_loop", g_string_free(text, false));
}

static GString *begin_cycle(const struct weir_lab *lab, unsigned int priorities)
{
	const unsigned int credited = weir_lab_credited(lab) & priorities;
	GString *text = g_string_new(credited == 0	      ? "PFC"
				     : credited == priorities ? "credits"
							      : "PFC and credits");

	return g_string_append(text, " can deadlock on a cyclic buffer dependency: ");
}

static void warn_of_cycle(struct inspection *in, const uint32_t *ports, uint32_t count)
{
	GString *text = begin_cycle(in->lab, weir_lab_lossless(in->lab));

	append_cycle(text, in->lab, ports, count, NULL);
	warn(in, "buffer_cycle", g_string_free(text, false));
}

static void warn_of_channels(struct inspection *in, const struct weir_channel_turns *turns,
			     unsigned int priority)
{
	const struct weir_lab *lab = in->lab;
	const struct weir_channel_map map = weir_channel_map(lab, priority);
	const char *name = lab->classes[priority].name;
	g_autofree uint32_t *ports = g_new(uint32_t, (size_t)lab->port_count * map.count);
	const uint32_t length = weir_channel_cycle(turns, map.count, ports);

	if (length == 0)
		return;

	const unsigned int needed = weir_needed_priorities(turns);
	GString *text = begin_cycle(lab, 1U << priority);

	append_cycle(text, lab, ports, length, &map);
	if (needed == 0)
		g_string_append_printf(text, "; these routes need more than %d priorities",
				       WEIR_PRIORITIES);
	else
		g_string_append_printf(text,
				       "; these routes need %u priorities, and class %s has %u; "
				       "list %u in classes.%s.virtual_channels",
				       needed, name, map.count, needed, name);
	warn(in, "buffer_cycle", g_string_free(text, false));
}

/* In a dragonfly or a torus, each lossless class has cycles of its own. */
static void inspect_channels(struct inspection *in, const struct weir_channel_turns *turns)
{
	WEIR_FOR_EACH_BIT(p, weir_lab_lossless(in->lab) & ~weir_further_channels(in->lab))
		warn_of_channels(in, turns, p);
}

/* The routes round a failure may need more channels, and may be too long for the TTL. */
static void inspect_direct(struct inspection *in, const bool *down)
{
	struct weir_channel_turns turns;

	weir_channel_turns_find(&turns, in->lab, down);
	if (turns.longest_path >= WEIR_DIRECT_TTL)
		warn(in, "unreachable",
		     g_strdup_printf("some traffic is lost, as a path passes %u routers, and a TTL "
				     "of %d allows only %d; use smaller rings",
				     turns.longest_path, WEIR_DIRECT_TTL, WEIR_DIRECT_TTL - 1));
	inspect_channels(in, &turns);
	weir_channel_turns_free(&turns);
}

static void inspect(struct inspection *in, const bool *down)
{
	uint32_t *ports = g_new0(uint32_t, in->lab->port_count), length;
	struct weir_trace trace = {.loop_ports = ports};
	struct weir_dependencies graph;

	weir_dependencies_init(&graph, in->lab, 1);
	if (weir_trace_hosts(in->lab, down, &trace, &graph) != 0)
		g_error("out of memory for the routes");
	if (trace.lost_pairs > 0)
		warn_of_loss(in, &trace);
	if (trace.looping_hosts > 0)
		warn_of_loop(in, &trace);
	if (in->lab->direct != NULL && (down != NULL || in->turns == NULL))
		inspect_direct(in, down);
	else if (in->lab->direct != NULL)
		inspect_channels(in, in->turns);
	else if (weir_lab_lossless(in->lab) != 0 &&
		 (length = weir_dependencies_cycle(&graph, ports)) > 0)
		warn_of_cycle(in, ports, length);
	weir_dependencies_free(&graph);
	g_free(ports);
}

/* Routes leave a link that is down, and a silent one where BFD or LACP notices that. */
static bool takes_out(const struct weir_lab *lab, const struct weir_event_spec *event)
{
	const struct weir_port_spec *port = &lab->ports[event->port];

	return event->kind == WEIR_EVENT_LINK_DOWN ||
	       (event->kind == WEIR_EVENT_LINK_SILENT && (port->bfd.enabled || port->lacp.enabled));
}

/* Sets which links are down at a time: those whose last change by then took them down. */
static void replay(const struct weir_spec *spec, uint64_t now_ps, bool *down, uint64_t *changed_ps)
{
	memset(down, 0, spec->lab.port_count * sizeof(*down));
	memset(changed_ps, 0, spec->lab.port_count * sizeof(*changed_ps));
	for (uint32_t i = 0; i < spec->profile.event_count; i++) {
		const struct weir_event_spec *event = &spec->profile.events[i];

		if ((!takes_out(&spec->lab, event) && event->kind != WEIR_EVENT_LINK_UP) ||
		    event->at_ps > now_ps)
			continue;

		const bool undone = event->duration_ps <= now_ps - event->at_ps;
		const uint64_t at_ps = event->at_ps + (undone ? event->duration_ps : 0);
		const uint32_t near = event->port, far = spec->lab.ports[near].peer;

		if (at_ps < changed_ps[near])
			continue;
		changed_ps[near] = changed_ps[far] = at_ps;
		down[near] = down[far] = takes_out(&spec->lab, event) != undone;
	}
}

static void inspect_events(struct inspection *in, const struct weir_spec *spec)
{
	bool *down = g_new(bool, spec->lab.port_count);
	uint64_t *changed_ps = g_new(uint64_t, spec->lab.port_count);

	in->standing = json_array_size(in->warnings);
	for (uint32_t i = 0; i < spec->profile.event_count; i++) {
		in->event = &spec->profile.events[i];
		if (!takes_out(&spec->lab, in->event))
			continue;
		replay(spec, in->event->at_ps, down, changed_ps);
		inspect(in, down);
	}
	g_free(down);
	g_free(changed_ps);
}

static bool is_bfd_lossless(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_bfd_spec *bfd = &lab->ports[port].bfd;

	return bfd->enabled && weir_port_classes(lab, port)[lab->dscp_priority[bfd->dscp]].lossless;
}

static bool lacks_lacp_partner(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_lacp_spec *lacp = &lab->ports[port].lacp;
	const uint32_t far = weir_port_far_end(lab, port);

	return lacp->enabled && far != WEIR_NO_PORT &&
	       (!lab->ports[far].lacp.enabled || (lacp->passive && lab->ports[far].lacp.passive));
}

/* Warns of the first port that `has_fault`. */
static void warn_of_port(struct inspection *in, const char *kind,
			 bool (*has_fault)(const struct weir_lab *, uint32_t), const char *fault)
{
	char label[WEIR_PORT_LABEL_BYTES];
	uint32_t port = 0;

	while (port < in->lab->port_count && !has_fault(in->lab, port))
		port++;
	if (port < in->lab->port_count)
		warn(in, kind,
		     g_strdup_printf("%s %s", weir_port_label(in->lab, port, label), fault));
}

json_t *weir_warnings_find_with_turns(const struct weir_spec *spec,
				      const struct weir_channel_turns *turns)
{
	struct inspection in = {.lab = &spec->lab, .warnings = json_array(), .turns = turns};

	inspect(&in, NULL);
	weir_lossless_warn(spec, in.warnings);
	warn_of_port(&in, "bfd_lossless", is_bfd_lossless,
		     "sends BFD in a lossless class, so a long pause takes its link down; give "
		     "bfd.dscp a lossy class");
	warn_of_port(&in, "lacp_unanswered", lacks_lacp_partner,
		     "will never join its LAG; set lacp at both ends, and make one end active");
	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		const struct weir_job_spec *job = &spec->profile.jobs[i];

		if (job->matrix.assumes_microseconds)
			warn(&in, "time_unit",
			     g_strdup_printf(WEIR_MATRIX_UNIT_WARNING, job->name));
	}
	inspect_events(&in, spec);
	return in.warnings;
}

json_t *weir_warnings_find(const struct weir_spec *spec)
{
	return weir_warnings_find_with_turns(spec, NULL);
}
