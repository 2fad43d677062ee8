/* SPDX-License-Identifier: BSD-3-Clause */
/* /metrics. Most families come from the table in stats/fields.c. docs/reference/control.md has
 * every family. */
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
	/* The port that next_port() has come to, with the names of its node and itself. */
	const struct weir_port_stats *reading;
	const char *node;
	const char *port;
};

static const char *const priority_names[WEIR_PRIORITIES] = {"0", "1", "2", "3", "4", "5", "6", "7"};

/* Moves to the next port of ours, starting from a `reading` of NULL and ending with one. */
static bool next_port(struct scrape *s)
{
	uint32_t i = s->reading != NULL ? (uint32_t)(s->reading - s->now->ports) + 1 : 0;

	while (i < s->lab->port_count && !s->now->ports[i].is_present)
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

static void read_longest_gap(void *gaps_cycles, struct weir_worker *worker)
{
	((uint64_t *)gaps_cycles)[worker->index] = worker->longest_gap_cycles;
}

static void put_process(struct scrape *s, const struct weir_settings *settings,
			const char *lab_path)
{
	const struct weir_device_losses losses = weir_links_losses(s->live, WEIR_NO_LOSSES);
	const double slowdown = s->live->options->slowdown;
	const struct weir_mbuf_count mbufs = weir_pools_count(s->live);
	uint64_t gaps_cycles[WEIR_MAX_WORKERS];

	weir_live_ask_each(s->live, read_longest_gap, gaps_cycles);
	weir_expose_family(&s->e, "weir_info", "gauge", "The version, the lab and the clock.");
	weir_expose_count(&s->e, "",
			  WEIR_LABELS("version", WEIR_VERSION, "lab", lab_path, "clock",
				      weir_clock_name(true, slowdown)),
			  1);
	put_single(s, "weir_elapsed_seconds_total", "counter", "The lab's clock.",
		   weir_seconds(weir_live_now_ps(s->live)));
	put_single(s, "weir_slowdown_ratio", "gauge",
		   "How many times slower the lab's clock runs than the wall clock.", slowdown);
	put_single(s, "weir_changes_total", "counter", "Reloads and changes that were applied.",
		   (double)settings->changes);
	put_single(s, "weir_refused_changes_total", "counter",
		   "Reloads and changes that were refused.", (double)settings->refusals);
	put_single(s, "weir_tester_device_drops_total", "counter",
		   "Frames that weir's own devices lost.", (double)losses.own_frames);
	put_single(s, "weir_tester_link_errors_total", "counter",
		   "Frames that came to weir's NICs damaged.", (double)losses.link_errors);
	put_single(s, "weir_tester_mbufs", "gauge", "The mbufs that were set aside at the start.",
		   (double)mbufs.all);
	put_single(s, "weir_tester_free_mbufs", "gauge", "The mbufs that hold no frame.",
		   (double)mbufs.free);
	weir_expose_family(&s->e, "weir_tester_longest_poll_gap_seconds", "gauge",
			   "The longest time between two polls of a worker's links.");
	for (unsigned int w = 0; w < s->live->plan.workers; w++) {
		char worker[16];

		snprintf(worker, sizeof(worker), "%u", w);
		weir_expose_real(&s->e, "", WEIR_LABELS("worker", worker),
				 (double)gaps_cycles[w] / s->live->worker_control.clock.hz);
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

static void put_port_samples(struct scrape *s, const struct weir_field *field)
{
	while (next_port(s)) {
		if (weir_field_is_shown(field, WEIR_IN_METRICS, s->reading->on_switch))
			weir_expose_field(&s->e, AT_PORT(s), field, s->reading);
	}
}

static void put_priority_samples(struct scrape *s, const struct weir_field *field)
{
	while (next_port(s)) {
		if (!weir_field_is_shown(field, WEIR_IN_METRICS, s->reading->on_switch))
			continue;
		WEIR_FOR_EACH_BIT(p, s->reading->listed)
			weir_expose_field(&s->e, AT_PRIORITY(s, p), field,
					  &s->reading->priorities[p]);
	}
}

static void put_buffer_samples(struct scrape *s, const struct weir_field *field)
{
	for (uint32_t i = 0; i < s->lab->node_count; i++) {
		if (s->now->switches[i].is_present)
			weir_expose_field(&s->e, WEIR_LABELS("node", s->lab->nodes[i].name), field,
					  &s->now->switches[i]);
	}
}

/* The label is `name`, because Prometheus keeps `job` for itself. */
static void put_job_samples(struct scrape *s, const struct weir_field *field)
{
	for (uint32_t i = 0; i < s->now->job_count; i++)
		weir_expose_field(&s->e, WEIR_LABELS("name", s->now->jobs[i].name), field,
				  &s->now->jobs[i].counters);
}

static void put_families(struct scrape *s, enum weir_field_owner owner, const char *prefix,
			 void (*put_samples)(struct scrape *s, const struct weir_field *field))
{
	WEIR_FOR_EACH_FIELD(field, owner) {
		if ((field->flags & WEIR_IN_METRICS) == 0)
			continue;
		weir_expose_field_family(&s->e, prefix, field);
		put_samples(s, field);
	}
}

static void put_drops(struct scrape *s)
{
	weir_expose_family(&s->e, "weir_port_drops_total", "counter", "Frames dropped, by reason.");
	while (next_port(s)) {
		WEIR_FOR_EACH_FIELD(field, WEIR_OF_DROP_REASONS)
			weir_expose_field(&s->e, AT_PORT(s, "reason", field->name), field,
					  s->reading->drop_reasons);
	}
}

static void put_histogram(struct scrape *s, unsigned int priority, char (*bounds)[BOUND_BYTES])
{
	const struct weir_depths *depths = &s->now->depths[s->reading - s->now->ports][priority];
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
	weir_expose_family(
		&s->e, "weir_priority_queue_depth_bytes", "histogram",
		"Frames that left a switch's queue, by the depth of the queue behind them.");
	while (next_port(s)) {
		WEIR_FOR_EACH_BIT(p, s->reading->on_switch ? s->reading->listed : 0)
			put_histogram(s, p, bounds);
	}
}

void weir_metrics_write(struct weir_control *control, FILE *out)
{
	const struct weir_lab *lab = &control->spec->lab;
	struct scrape s = {.e.out = out, .live = control->live, .lab = lab, .now = &control->now};
	json_auto_t *lab_path = weir_json_text("%s", lab->path);

	weir_control_read(control, 0, lab->port_count);
	put_process(&s, &control->settings, json_string_value(lab_path));
	put_log(&s);
	put_families(&s, WEIR_OF_PORT, "weir_port", put_port_samples);
	put_drops(&s);
	put_depths(&s);
	put_families(&s, WEIR_OF_PRIORITY, "weir_priority", put_priority_samples);
	put_families(&s, WEIR_OF_BUFFER, "weir_buffer", put_buffer_samples);
	if (s.now->job_count > 0)
		put_families(&s, WEIR_OF_JOB, "weir_job", put_job_samples);
}
