/* SPDX-License-Identifier: BSD-3-Clause */
/* /metrics. The counters come from their lists. docs/reference/control.md has every family. */
#include <inttypes.h>

#include "control/exposition.h"
#include "control/state.h"
#include "text/json_text.h"

#define BOUND_BYTES 24

struct scrape {
	struct weir_exposition e;
	struct weir_live *live;
	const struct weir_lab *lab;
	const struct weir_snapshot *now;
	/* The port in hand. */
	const struct weir_port_reading *reading;
	const char *node;
	const char *port;
};

static const char *const priority_names[WEIR_PRIORITIES] = {"0", "1", "2", "3", "4", "5", "6", "7"};

/* Moves to the next port of ours, starting from a `reading` of NULL and ending with one. */
static bool next_port(struct scrape *s)
{
	uint32_t i = s->reading != NULL ? (uint32_t)(s->reading - s->now->ports) + 1 : 0;

	while (i < s->lab->port_count && !s->now->ports[i].ours)
		i++;
	s->reading = NULL;
	if (i == s->lab->port_count)
		return false;
	s->reading = &s->now->ports[i];
	s->node = s->lab->nodes[s->lab->ports[i].node].name;
	s->port = s->lab->ports[i].name;
	return true;
}

#define AT_PORT(s, ...) WEIR_LABELS("node", (s)->node, "port", (s)->port, ##__VA_ARGS__)
#define AT_PRIORITY(s, p) AT_PORT(s, "priority", priority_names[p])

static void put_single(struct scrape *s, const char *name, const char *type, const char *help,
		       double value)
{
	weir_expose_family(&s->e, name, type, help);
	weir_expose_real(&s->e, "", NULL, value);
}

static void put_process(struct scrape *s, const struct weir_settings *settings,
			const char *lab_path)
{
	const double slowdown = s->live->options->slowdown;
	const struct weir_mbuf_count mbufs = weir_pools_count(s->live);

	weir_expose_family(&s->e, "weir_info", "gauge", "The version, the lab and the clock.");
	weir_expose_count(&s->e, "",
			  WEIR_LABELS("version", WEIR_VERSION, "lab", lab_path, "clock",
				      weir_clock_name(true, slowdown)),
			  1);
	put_single(s, "weir_elapsed_seconds_total", "counter", "The lab's clock.",
		   weir_seconds(weir_live_now_ps(s->live)));
	put_single(s, "weir_slowdown_ratio", "gauge",
		   "How many times slower than the wall clock the lab's runs.", slowdown);
	put_single(s, "weir_changes_total", "counter", "Reloads and changes that were applied.",
		   (double)settings->changes);
	put_single(s, "weir_refused_changes_total", "counter",
		   "Reloads and changes that were refused.", (double)settings->refusals);
	put_single(s, "weir_tester_device_drops_total", "counter",
		   "Frames that weir's own devices lost.", (double)weir_links_losses(s->live));
	put_single(s, "weir_tester_mbufs", "gauge", "The mbufs that were set aside at the start.",
		   (double)mbufs.all);
	put_single(s, "weir_tester_free_mbufs", "gauge", "Those of them that hold no frame.",
		   (double)mbufs.free);
	weir_expose_family(&s->e, "weir_tester_longest_poll_gap_seconds", "gauge",
			   "The longest that a worker has been away from its links.");
	for (unsigned int w = 0; w < s->live->plan.workers; w++) {
		char worker[16];

		snprintf(worker, sizeof(worker), "%u", w);
		weir_expose_real(&s->e, "", WEIR_LABELS("worker", worker),
				 (double)s->now->longest_gap_cycles[w] /
					 s->live->worker_control.clock.hz);
	}
	weir_expose_family(&s->e, "weir_class_info", "gauge", "A class that the lab names.");
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_class_spec *class = &s->lab->classes[p];

		if (class->name[0] != '\0')
			weir_expose_count(&s->e, "",
					  WEIR_LABELS("priority", priority_names[p], "class",
						      class->name, "lossless",
						      class->lossless ? "true" : "false"),
					  1);
	}
}

static void put_log(struct scrape *s)
{
	json_t *log = s->live->network.run.log;
	const char *kind;
	json_t *count;

	weir_expose_family(&s->e, "weir_events_total", "counter", "Entries of the event log.");
	json_object_foreach(json_object_get(log, "counts"), kind, count)
		weir_expose_count(&s->e, "", WEIR_LABELS("kind", kind), json_integer_value(count));
	put_single(s, "weir_lost_events_total", "counter",
		   "Entries for which the event log had no room.",
		   json_number_value(json_object_get(log, "lost")));
}

static void put_ports(struct scrape *s)
{
	weir_expose_family(&s->e, "weir_port_up", "gauge",
			   "1 if the port has a link, and is not shut.");
	while (next_port(s))
		weir_expose_count(&s->e, "", AT_PORT(s), s->reading->up);
	weir_expose_family(&s->e, "weir_port_speed_bytes_per_second", "gauge",
			   "What the port can send in a second of the lab's clock.");
	while (next_port(s))
		weir_expose_count(&s->e, "", AT_PORT(s), s->reading->speed_bps / 8);
	for (size_t i = 0; i < weir_port_counter_list.count; i++) {
		weir_expose_counter_family(&s->e, "weir_port", &weir_port_counter_list, i);
		while (next_port(s))
			weir_expose_count(&s->e, "", AT_PORT(s),
					  weir_counter_get(&s->reading->counts.counters, i));
	}
	weir_expose_family(&s->e, "weir_port_drops_total", "counter", "Frames dropped, by reason.");
	while (next_port(s)) {
		for (size_t i = 0; i < weir_drop_list.count; i++)
			weir_expose_count(&s->e, "",
					  AT_PORT(s, "reason", weir_drop_list.info[i].name),
					  s->reading->counts.drops[i]);
	}
}

static void put_histogram(struct scrape *s, unsigned int priority, char (*bounds)[BOUND_BYTES])
{
	const struct weir_depths *depths = &s->reading->depths[priority];
	uint64_t frames = 0;

	for (unsigned int i = 0; i < WEIR_DEPTH_BUCKETS; i++) {
		frames += depths->frames[i];
		weir_expose_count(&s->e, "_bucket",
				  AT_PORT(s, "priority", priority_names[priority], "le", bounds[i]),
				  frames);
	}
	weir_expose_count(&s->e, "_sum", AT_PRIORITY(s, priority), depths->sum_bytes);
	weir_expose_count(&s->e, "_count", AT_PRIORITY(s, priority), frames);
}

static void put_depths(struct scrape *s)
{
	char bounds[WEIR_DEPTH_BUCKETS][BOUND_BYTES] = {[WEIR_DEPTH_BUCKETS - 1] = "+Inf"};

	for (unsigned int i = 0; i < WEIR_DEPTH_BUCKETS - 1; i++)
		snprintf(bounds[i], BOUND_BYTES, "%" PRIu64, weir_depth_bound_bytes(i));
	weir_expose_family(&s->e, "weir_priority_queue_depth_bytes", "histogram",
			   "Frames that left a switch's queue, by what was left in it.");
	while (next_port(s)) {
		WEIR_FOR_EACH_BIT(p, s->reading->of_switch ? s->reading->shown : 0)
			put_histogram(s, p, bounds);
	}
}

#define AT(field) offsetof(struct weir_port_reading, field)

/* A field of a reading: a mask of priorities, or the first priority's count. */
static const struct priority_gauge {
	const char *name;
	const char *help;
	size_t offset;
	bool is_mask;
	bool of_hosts;
} priority_gauges[] = {
	{"weir_priority_paused", "1 while the port's peer has it paused.", AT(paused), true, true},
	{"weir_priority_pausing", "1 while the port pauses its peer.", AT(pausing), true, true},
	{"weir_priority_stormed", "1 from when the watchdog finds a pause storm until it ends.",
	 AT(usage.stormed), .is_mask = true},
	{"weir_priority_queue_bytes", "What waits to leave here.",
	 .offset = AT(usage.priorities[0].now.queue_bytes)},
	{"weir_priority_ingress_bytes", "What the priority group holds, headroom aside.",
	 .offset = AT(usage.priorities[0].now.group_bytes)},
	{"weir_priority_used_headroom_bytes", "What the priority group holds in its headroom.",
	 .offset = AT(usage.priorities[0].now.headroom_bytes)},
	{"weir_priority_peak_queue_bytes", "The most that has waited to leave here.",
	 .offset = AT(usage.priorities[0].peak.queue_bytes)},
	{"weir_priority_peak_ingress_bytes", "The most that the priority group has held.",
	 .offset = AT(usage.priorities[0].peak.group_bytes)},
	{"weir_priority_peak_headroom_bytes", "The most that it has held in its headroom.",
	 .offset = AT(usage.priorities[0].peak.headroom_bytes)},
};

static void put_priority_gauge(struct scrape *s, const struct priority_gauge *gauge)
{
	const size_t stride = sizeof(struct weir_priority_usage) / sizeof(uint64_t);

	weir_expose_family(&s->e, gauge->name, "gauge", gauge->help);
	while (next_port(s)) {
		const uint8_t *field = (const uint8_t *)s->reading + gauge->offset;

		WEIR_FOR_EACH_BIT(p,
				  s->reading->of_switch || gauge->of_hosts ? s->reading->shown : 0)
			weir_expose_count(&s->e, "", AT_PRIORITY(s, p),
					  gauge->is_mask ? *field >> p & 1U
							 : weir_counter_get(field, p * stride));
	}
}

static void put_priorities(struct scrape *s)
{
	for (size_t i = 0; i < weir_priority_counter_list.count; i++) {
		weir_expose_counter_family(&s->e, "weir_priority", &weir_priority_counter_list, i);
		while (next_port(s)) {
			WEIR_FOR_EACH_BIT(p, s->reading->shown)
				weir_expose_count(
					&s->e, "", AT_PRIORITY(s, p),
					weir_counter_get(&s->reading->counts.priorities[p], i));
		}
	}
	weir_expose_family(&s->e, "weir_priority_paused_seconds_total", "counter",
			   "How long the port's peer has had it paused, on the lab's clock.");
	while (next_port(s)) {
		WEIR_FOR_EACH_BIT(p, s->reading->shown)
			weir_expose_real(&s->e, "", AT_PRIORITY(s, p),
					 weir_seconds(s->reading->counts.paused_ps[p]));
	}
	for (size_t i = 0; i < RTE_DIM(priority_gauges); i++)
		put_priority_gauge(s, &priority_gauges[i]);
}

static void put_buffers(struct scrape *s)
{
	static const char *const families[][2] = {
		{"weir_buffer_shared_bytes", "The size of a switch's shared pool."},
		{"weir_buffer_used_shared_bytes", "What is in use of it."},
		{"weir_buffer_peak_shared_bytes", "The most that has been in use of it."},
	};

	for (size_t f = 0; f < RTE_DIM(families); f++) {
		weir_expose_family(&s->e, families[f][0], "gauge", families[f][1]);
		for (uint32_t i = 0; i < s->lab->node_count; i++) {
			const struct weir_node_spec *node = &s->lab->nodes[i];

			if (s->live->network.switches[i] == NULL)
				continue;

			const struct weir_pool_usage pool = weir_snapshot_pool(s->now, node);
			const uint64_t values[] = {weir_buffer_plan(s->lab, node).shared_cells *
							   node->sw.buffer.cell_bytes,
						   pool.shared_bytes, pool.peak_shared_bytes};

			weir_expose_count(&s->e, "", WEIR_LABELS("node", node->name), values[f]);
		}
	}
}

/* Prometheus keeps the label `job` for itself. */
static void put_jobs(struct scrape *s)
{
	const struct weir_profile *profile = &s->live->spec->profile;

	for (size_t i = 0; s->now->jobs != NULL && i < weir_traffic_counter_list.count; i++) {
		weir_expose_counter_family(&s->e, "weir_job", &weir_traffic_counter_list, i);
		for (uint32_t j = 0; j < profile->job_count; j++) {
			uint64_t sum = 0;

			for (unsigned int w = 0; w < s->live->plan.workers; w++)
				sum += weir_counter_get(&s->now->jobs[w * profile->job_count + j],
							i);
			weir_expose_count(&s->e, "", WEIR_LABELS("name", profile->jobs[j].name),
					  sum);
		}
	}
}

int weir_metrics_write(struct weir_control *control, FILE *out)
{
	const struct weir_lab *lab = &control->spec->lab;
	struct scrape s = {.e.out = out, .live = control->live, .lab = lab, .now = &control->now};
	json_t *lab_path = weir_json_text("%s", lab->path);
	const int rc = lab_path != NULL ? weir_snapshot_take(&control->now, control->live, 0,
							     lab->port_count)
					: -ENOMEM;

	if (rc == 0) {
		put_process(&s, &control->settings, json_string_value(lab_path));
		put_log(&s);
		put_ports(&s);
		put_depths(&s);
		put_priorities(&s);
		put_buffers(&s);
		put_jobs(&s);
	}
	json_decref(lab_path);
	return rc;
}
