/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/fabric/congestion.h"

#include "base/macros.h"
#include "base/rng.h"
#include "spec/buffer_plan.h"

/* A flow that would add less than this share of the port's speed is left out. */
#define LEAST_SHARE 0.05
#define SCOUT_FRAMES 32
/* Two flows miss each other at one of N ports in so many times N tries once in 3,000 searches. */
#define TRIES_PER_PLACE 8
#define MOST_MISSES 2
#define ROOM_MARGIN 0.8

/* What a flow puts on another link of its path, for each bit a second that it sends. */
static double load_on(const struct weir_lab *lab, const struct weir_fabric_path *path,
		      const struct weir_route_link *link, uint32_t congested_hop, double overload)
{
	if (link->hop <= congested_hop)
		return link->hop < congested_hop;
	/* Flows that miss each other at the port are not slowed, and must not meet further on. */
	if (!weir_path_is_exact(path) && (link->share > 0.999 || lab->ports[link->port].lag != 0))
		return 1;
	return 1 / overload;
}

/* The most that the path can add without a queue at any other port. */
static double room_bps(const struct weir_lab *lab, const struct weir_fabric_path *path,
		       uint32_t hop, double overload, const double *loads_bps)
{
	double rate_bps = INFINITY;

	WEIR_FOR_EACH_LINK(link, path->links) {
		const double load = load_on(lab, path, link, hop, overload);

		if (load > 0)
			rate_bps = fmin(rate_bps, ((double)lab->ports[link->port].speed_bps -
						   loads_bps[link->port]) /
							  load);
	}
	return rate_bps;
}

static bool plan_overload(struct weir_congestion *congestion, const struct weir_case *c,
			  weir_path_filter_fn *filter, double overload)
{
	const struct weir_lab *lab = c->tester->lab;
	const GPtrArray *paths = c->tester->fabric->paths->by_port[congestion->port];
	g_autofree double *loads_bps = WEIR_SCRATCH(double, lab->port_count);
	const double speed_bps = (double)congestion->speed_bps;
	double wanted_bps = overload * speed_bps;

	congestion->count = 0;
	for (unsigned int i = 0; i < paths->len && congestion->count < WEIR_CONGESTION_FLOWS; i++) {
		const struct weir_fabric_path *path = paths->pdata[i];
		const uint32_t hop = weir_path_link(path, congestion->port)->hop;
		const double rate_bps =
			fmin(wanted_bps, room_bps(lab, path, hop, overload, loads_bps));

		if (rate_bps < LEAST_SHARE * speed_bps || path->stray_hop != 0 ||
		    (filter != NULL && !filter(c, path)))
			continue;
		WEIR_FOR_EACH_LINK(link, path->links)
			loads_bps[link->port] += rate_bps * load_on(lab, path, link, hop, overload);
		wanted_bps -= rate_bps;
		congestion->paths[congestion->count] = path;
		congestion->rates_bps[congestion->count++] = (uint64_t)rate_bps;
	}
	congestion->excess_bps = (uint64_t)fmax((overload - 1) * speed_bps - wanted_bps, 0);
	return wanted_bps < 0.01 * speed_bps;
}

static void find_places(struct weir_congestion *congestion)
{
	const uint32_t hop = weir_path_link(congestion->paths[0], congestion->port)->hop;

	WEIR_FOR_EACH_LINK(link, congestion->paths[0]->links) {
		bool is_shared =
			link->hop == hop && congestion->place_count < WEIR_DIM(congestion->places);

		for (unsigned int i = 1; is_shared && i < congestion->count; i++)
			is_shared = weir_path_link(congestion->paths[i], link->port) != NULL;
		if (is_shared)
			congestion->places[congestion->place_count++] = link->port;
	}
}

/* Returns whether those flows are sure to take the port. */
static bool draw_flows(struct weir_congestion *congestion, struct weir_rng *rng)
{
	bool is_sure = true;

	for (unsigned int i = 0; i < congestion->count; i++) {
		const GArray *ports = congestion->paths[i]->source_ports;

		congestion->source_ports[i] =
			g_array_index(ports, uint16_t, weir_rng_below(rng, ports->len));
		is_sure &= weir_path_link(congestion->paths[i], congestion->port)->share > 0.999;
	}
	return is_sure;
}

static int search_flows(struct weir_congestion *congestion, struct weir_case *c,
			unsigned int *misses)
{
	const double share = weir_path_link(congestion->paths[0], congestion->port)->share;
	struct weir_rng rng = {weir_mix64(c->tester->seed) + congestion->port};
	struct weir_fabric_trial t;

	if (draw_flows(congestion, &rng))
		return 0;
	/* Flowlets and spraying keep flows apart. */
	if (c->tester->fabric->reorders)
		*misses = MOST_MISSES;
	for (unsigned int i = 0; *misses < MOST_MISSES && i < TRIES_PER_PLACE / share; i++) {
		weir_fabric_trial_init(&t, c);
		weir_congestion_add(congestion, &t,
				    (struct weir_trial_stream){.priority = c->priority},
				    SCOUT_FRAMES);

		const int rc = weir_case_run(&t.c, &t.trial);

		if (rc != 0)
			return rc;
		if (weir_congestion_depth_frames(congestion, &t.trial) > 0.75 * SCOUT_FRAMES) {
			*misses = 0;
			return 0;
		}
		draw_flows(congestion, &rng);
	}
	++*misses;
	congestion->count = 0;
	return 0;
}

int weir_congestion_find(struct weir_congestion *congestion, struct weir_case *c, uint32_t port,
			 weir_path_filter_fn *filter, unsigned int *misses)
{
	static const double overloads[] = {2, 1.5, 1.25};
	size_t tried = 0;

	*congestion = (struct weir_congestion){.port = port,
					       .speed_bps = c->tester->lab->ports[port].speed_bps,
					       .frame_bytes = WEIR_MAX_FRAME_BYTES};
	while (!plan_overload(congestion, c, filter, overloads[tried])) {
		congestion->count = 0;
		if (++tried == WEIR_DIM(overloads))
			return 0;
	}
	for (unsigned int i = 0; i < congestion->count; i++)
		congestion->frame_bytes =
			MIN(congestion->frame_bytes,
			    weir_fabric_frame_bytes(c->tester, congestion->paths[i]->from,
						    congestion->paths[i]->to));
	find_places(congestion);
	return search_flows(congestion, c, &misses[c->tester->lab->ports[port].node]);
}

/* How long a frame takes from its sender to the queue of `port`. */
static uint64_t way_ps(const struct weir_lab *lab, const struct weir_fabric_path *path,
		       uint32_t port, uint32_t frame_bytes)
{
	const uint32_t last_hop = weir_path_link(path, port)->hop;
	uint64_t time_ps = 0;
	uint32_t hop = 0;

	WEIR_FOR_EACH_LINK(link, path->links) {
		if (link->hop == hop && hop < last_hop) {
			time_ps += weir_fabric_hop_ps(lab, link->port, frame_bytes);
			hop++;
		}
	}
	return time_ps;
}

/* A sender that is near the port starts later, so that all flows reach it together. */
void weir_congestion_add(const struct weir_congestion *congestion, struct weir_fabric_trial *t,
			 struct weir_trial_stream model, uint64_t depth_frames)
{
	uint64_t ways_ps[WEIR_CONGESTION_FLOWS] = {0}, longest_ps = 0;

	model.frame_bytes = model.frame_bytes ?: congestion->frame_bytes;
	model.flows = 1;
	model.traced = true;
	t->trial.check_spoiled = weir_fabric_fell_short;
	for (unsigned int i = 0; i < congestion->count; i++) {
		ways_ps[i] = way_ps(t->ports.lab, congestion->paths[i], congestion->port,
				    model.frame_bytes);
		longest_ps = MAX(longest_ps, ways_ps[i]);
	}
	for (unsigned int i = 0; i < congestion->count; i++) {
		model.start_ps = longest_ps - ways_ps[i];
		model.source_ports = &congestion->source_ports[i];
		weir_fabric_make_load(
			t, weir_fabric_trial_add_path(t, congestion->paths[i], model),
			congestion->rates_bps[i],
			weir_bytes_to_ps(depth_frames * weir_wire_bytes(model.frame_bytes),
					 congestion->excess_bps));
	}
}

/* A frame joins the queue, or leaves it, this long after its flow's first frame left. */
struct step {
	int64_t at_ps;
	int frames;
};

static int by_time(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return a->at_ps != b->at_ps ? (a->at_ps > b->at_ps) - (a->at_ps < b->at_ps)
				    : a->frames - b->frames;
}

static int64_t latency_ps(const struct weir_stream_trace *trace, uint32_t arrival)
{
	const uint32_t seq = MIN(trace->arrivals[arrival].seq, trace->capacity - 1);

	return (int64_t)trace->arrivals[arrival].at_ps - (int64_t)trace->sent_ps[seq];
}

static void add_steps(GArray *steps, const struct weir_stream_trace *trace)
{
	int64_t least_ps = INT64_MAX;

	for (uint32_t i = 0; i < trace->arrival_count; i++)
		least_ps = MIN(least_ps, latency_ps(trace, i));
	for (uint32_t i = 0; i < trace->arrival_count; i++) {
		const int64_t left_ps =
			(int64_t)(trace->arrivals[i].at_ps - trace->arrivals[0].at_ps);
		const struct step pair[] = {{left_ps - (latency_ps(trace, i) - least_ps), 1},
					    {left_ps, -1}};

		g_array_append_vals(steps, pair, WEIR_DIM(pair));
	}
}

/*
 * A switch may serve its ingress ports in turn, so the longest wait is no measure of the depth.
 * This counts the frames that were waiting at once.
 */
double weir_congestion_depth_frames(const struct weir_congestion *congestion,
				    const struct weir_trial *trial)
{
	g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
	int depth = 0, most = 0;

	for (unsigned int i = 0; i < congestion->count; i++)
		add_steps(steps, trial->streams[i].trace);
	g_array_sort(steps, by_time);
	for (unsigned int i = 0; i < steps->len; i++) {
		depth += g_array_index(steps, struct step, i).frames;
		most = MAX(most, depth);
	}
	return most;
}

/* A lossless queue is charged to the ports that its frames came in by, each for its own. */
uint64_t weir_congestion_room_frames(const struct weir_congestion *congestion,
				     const struct weir_lab *lab, unsigned int priority,
				     uint32_t frame_bytes)
{
	const uint32_t node = lab->ports[congestion->port].node;
	const struct weir_buffer_spec *buffer = &lab->nodes[node].sw.buffer;
	g_autofree double *rates_bps = WEIR_SCRATCH(double, lab->port_count);
	double bytes = (double)weir_threshold_bytes(lab, congestion->port, priority, 1);

	if (weir_port_classes(lab, congestion->port)[priority].lossless)
		bytes = INFINITY;
	for (unsigned int i = 0; i < congestion->count; i++) {
		WEIR_FOR_EACH_LINK(link, congestion->paths[i]->links) {
			const uint32_t ingress = lab->ports[link->port].peer;

			if (lab->ports[ingress].node != node)
				continue;
			rates_bps[ingress] += (double)congestion->rates_bps[i];
			bytes = fmin(bytes, (double)weir_threshold_bytes(lab, ingress, priority,
									 congestion->count) *
						    (double)(congestion->speed_bps +
							     congestion->excess_bps) /
						    rates_bps[ingress]);
		}
	}
	return (uint64_t)(ROOM_MARGIN * bytes) /
	       (weir_cells(buffer, frame_bytes) * buffer->cell_bytes);
}
