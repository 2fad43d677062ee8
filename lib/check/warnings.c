/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/warnings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/lossless.h"
#include "check/trace.h"

struct inspection {
	const struct weir_lab *lab;
	json_t *warnings;
	size_t standing; /* how many of them hold with every link up */
	const struct weir_event_spec *event; /* or NULL */
	bool failed;
};

/* Takes over the text. An event is not blamed for what was wrong before it. */
static void warn(struct inspection *in, const char *kind, json_t *text)
{
	bool known = false;

	for (size_t i = 0; i < in->standing; i++)
		known |= json_equal(json_object_get(json_array_get(in->warnings, i), "text"), text);
	if (text != NULL && in->event != NULL) {
		json_t *plain = text;

		text = json_sprintf("after event %s, %s", in->event->name,
				    json_string_value(plain));
		json_decref(plain);
	}
	if (known)
		json_decref(text);
	else
		in->failed |=
			json_array_append_new(in->warnings, json_pack("{s:s, s:o}", "kind", kind,
								      "text", text)) != 0;
}

/* "a.p0 -> b.p1 -> a.p0", for the caller to free. NULL without memory. */
static char *spell_circle(const struct weir_lab *lab, const uint32_t *ports, uint32_t count)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		return NULL;
	for (uint32_t i = 0; i <= count; i++) {
		const struct weir_port_spec *port = &lab->ports[ports[i < count ? i : 0]];

		fprintf(out, "%s%s.%s", i > 0 ? " -> " : "", lab->nodes[port->node].name,
			port->name);
	}
	fclose(out);
	return text;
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
	     json_sprintf("traffic from %s to %s is lost, as %s %s (%" PRIu64 " of %" PRIu64
			  " pairs of hosts lose some or all)",
			  nodes[trace->lost_from].name, nodes[trace->lost_to].name,
			  nodes[trace->lost_fate.node].name, causes[trace->lost_fate.end],
			  trace->lost_pairs, trace->pairs));
}

static void warn_of_loop(struct inspection *in, const struct weir_trace *trace)
{
	char *circle = spell_circle(in->lab, trace->loop_ports, trace->loop_length);

	in->failed |= circle == NULL;
	if (circle != NULL)
		warn(in, "routing_loop",
		     json_sprintf("the routes to %s form a loop: %s (hosts with such routes: %u)",
				  in->lab->nodes[trace->loop_to].name, circle,
				  trace->looping_hosts));
	free(circle);
}

static void warn_of_cycle(struct inspection *in, const struct weir_dependencies *graph,
			  uint32_t *ports)
{
	const int length = weir_dependencies_cycle(graph, ports);
	char *circle = length > 0 ? spell_circle(in->lab, ports, length) : NULL;

	in->failed |= length != 0 && circle == NULL;
	if (circle != NULL)
		warn(in, "buffer_cycle",
		     json_sprintf("PFC can deadlock on a cyclic buffer dependency: %s", circle));
	free(circle);
}

static void inspect(struct inspection *in, const bool *down)
{
	uint32_t *ports = calloc(in->lab->port_count, sizeof(*ports));
	struct weir_trace trace = {.loop_ports = ports};
	struct weir_dependencies graph;

	if (weir_dependencies_init(&graph, in->lab) == 0 && ports != NULL &&
	    weir_trace_hosts(in->lab, down, &trace, &graph) == 0) {
		if (trace.lost_pairs > 0)
			warn_of_loss(in, &trace);
		if (trace.looping_hosts > 0)
			warn_of_loop(in, &trace);
		if (weir_lab_lossless(in->lab) != 0)
			warn_of_cycle(in, &graph, ports);
	} else {
		in->failed = true;
	}
	weir_dependencies_free(&graph);
	free(ports);
}

/* Sets which links are down at a time: those whose last change by then took them down. */
static void replay(const struct weir_spec *spec, uint64_t now_ps, bool *down, uint64_t *changed_ps)
{
	memset(down, 0, spec->lab.port_count * sizeof(*down));
	memset(changed_ps, 0, spec->lab.port_count * sizeof(*changed_ps));
	for (uint32_t i = 0; i < spec->profile.event_count; i++) {
		const struct weir_event_spec *event = &spec->profile.events[i];

		if ((event->kind != WEIR_EVENT_LINK_DOWN && event->kind != WEIR_EVENT_LINK_UP) ||
		    event->at_ps > now_ps)
			continue;

		const bool undone = event->duration_ps <= now_ps - event->at_ps;
		const uint64_t at_ps = event->at_ps + (undone ? event->duration_ps : 0);
		const uint32_t near = event->port, far = spec->lab.ports[near].peer;

		if (at_ps < changed_ps[near])
			continue;
		changed_ps[near] = changed_ps[far] = at_ps;
		down[near] = down[far] = (event->kind == WEIR_EVENT_LINK_DOWN) != undone;
	}
}

static void inspect_events(struct inspection *in, const struct weir_spec *spec)
{
	bool *down = calloc(spec->lab.port_count, sizeof(*down));
	uint64_t *changed_ps = calloc(spec->lab.port_count, sizeof(*changed_ps));

	in->failed |= down == NULL || changed_ps == NULL;
	in->standing = json_array_size(in->warnings);
	for (uint32_t i = 0; down != NULL && changed_ps != NULL && i < spec->profile.event_count;
	     i++) {
		in->event = &spec->profile.events[i];
		if (in->event->kind != WEIR_EVENT_LINK_DOWN)
			continue;
		replay(spec, in->event->at_ps, down, changed_ps);
		inspect(in, down);
	}
	free(down);
	free(changed_ps);
}

json_t *weir_warnings_find(const struct weir_spec *spec)
{
	struct inspection in = {.lab = &spec->lab, .warnings = json_array()};

	inspect(&in, NULL);
	in.failed |= weir_lossless_warn(spec, in.warnings) != 0;
	inspect_events(&in, spec);
	if (!in.failed)
		return in.warnings;
	json_decref(in.warnings);
	return NULL;
}
