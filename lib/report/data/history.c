/* SPDX-License-Identifier: BSD-3-Clause */
/* The series of every port and job as short text, within a bound on its size. */
#include <glib.h>

#include "base/macros.h"
#include "report/data/page_data.h"
#include "result/put.h"

/* Two base64 digits count up to this. */
#define MOST_STEPS 4095
/* What a line takes besides its values: its step, its quotes and a comma. */
#define LINE_OVERHEAD_BYTES 15
/* Ports are left out before a line gets fewer values than this. */
#define FEWEST_VALUES 8
/* The jobs get this part of the room, and so do the ports that keep every interval. */
#define SIDE_SHARE 8

enum measure {
	RATE,
	QUEUE,
	PAUSED,
	MARKS,
	DROPS,
	MEASURES
};

static const char *const measure_keys[MEASURES] = {"tx_bps", "peak_queue_bytes", "paused_share",
						   "ecn_marked_frames", "drops"};

/* A port that some worker has recorded. */
struct recorded_port {
	const struct weir_series_part *part;
	uint32_t column;
	uint32_t index; /* in the lab */
	struct weir_sample sum;
	unsigned int line_count; /* of its measures that are not all zeros */
	double interest;
};

struct encoder {
	const struct weir_series *series;
	uint64_t end_ps;
	uint32_t count; /* of intervals */
	uint64_t interval_ps;
	struct weir_sample *samples; /* by interval: those of the port or job in hand */
	double *values;
	GString *text;
};

static uint64_t amount_of(const struct weir_sample *sample, enum measure measure)
{
	const uint64_t amounts[MEASURES] = {sample->bytes, sample->peak_queue_bytes,
					    sample->paused_ps, sample->marked_frames,
					    sample->drops};

	return amounts[measure];
}

/* One value for the intervals from `first` to before `end`. A count is the mean of those. */
static double value_of(const struct encoder *e, enum measure measure, uint32_t first, uint32_t end)
{
	const uint64_t end_ps = end < e->count ? end * e->interval_ps : e->end_ps;
	const double length_ps = (double)MAX(weir_time_before(end_ps, first * e->interval_ps), 1);
	struct weir_sample sum = {0};

	for (uint32_t t = first; t < end; t++)
		weir_sample_add(&sum, &e->samples[t]);

	const double amount = (double)amount_of(&sum, measure);

	if (measure == RATE)
		return 8 * amount * (double)WEIR_S / length_ps;
	if (measure == PAUSED)
		return amount / length_ps;
	return measure == QUEUE ? amount : amount / (end - first);
}

/* The peak is exact, and so are small counts. What is not zero never becomes zero. */
static json_t *encode(const struct encoder *e, enum measure measure, uint32_t merged)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const uint32_t count = WEIR_DIV_CEIL(e->count, merged);
	double peak = 0;

	for (uint32_t i = 0; i < count; i++) {
		e->values[i] = value_of(e, measure, i * merged, MIN((i + 1) * merged, e->count));
		peak = fmax(peak, e->values[i]);
	}
	if (peak == 0)
		return json_string("");

	const bool is_count = measure == MARKS || measure == DROPS;
	const double step = fmax(peak / MOST_STEPS, is_count ? 1.0 / merged : 0);

	g_string_printf(e->text, "%.6g ", step);
	for (uint32_t i = 0; i < count; i++) {
		const long steps = MAX(lround(e->values[i] / step), e->values[i] > 0);

		g_string_append_c(e->text, digits[steps / 64]);
		g_string_append_c(e->text, digits[steps % 64]);
	}
	return json_stringn_nocheck(e->text->str, e->text->len);
}

static size_t line_bytes(const struct encoder *e, uint32_t merged)
{
	return LINE_OVERHEAD_BYTES + 2 * (size_t)WEIR_DIV_CEIL(e->count, merged);
}

static GArray *list_ports(const struct weir_series *series)
{
	GArray *ports = g_array_new(false, false, sizeof(struct recorded_port));

	for (const struct weir_series_part *part = series->parts;
	     part < series->parts + series->part_count; part++) {
		for (uint32_t column = 0; column < part->port_count; column++) {
			struct recorded_port port = {part, column, .index = part->places[column]};

			for (uint32_t t = 0; t < part->count; t++)
				weir_sample_add(&port.sum, weir_series_at(part, t, column));
			g_array_append_val(ports, port);
		}
	}
	return ports;
}

static int compare_interest(const void *left, const void *right)
{
	const struct recorded_port *a = left, *b = right;

	if (a->interest != b->interest)
		return a->interest > b->interest ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/*
 * Sorts the ports by how near each comes to the lab's worst, in all measures together. Returns how
 * many lines they have.
 */
static size_t rank_ports(GArray *ports)
{
	struct recorded_port *const all = (void *)ports->data;
	size_t lines = 0;

	for (enum measure measure = 0; measure < MEASURES; measure++) {
		uint64_t most = 1;

		for (unsigned int i = 0; i < ports->len; i++)
			most = MAX(most, amount_of(&all[i].sum, measure));
		for (unsigned int i = 0; i < ports->len; i++) {
			const uint64_t amount = amount_of(&all[i].sum, measure);

			all[i].interest += (double)amount / (double)most;
			all[i].line_count += amount > 0;
			lines += amount > 0;
		}
	}
	g_array_sort(ports, compare_interest);
	return lines;
}

static void put_port(const struct encoder *e, json_t *const lists[MEASURES],
		     const struct recorded_port *port, uint32_t merged)
{
	const struct weir_lab *lab = e->series->lab;
	const bool on_switch = lab->nodes[lab->ports[port->index].node].kind == WEIR_NODE_SWITCH;

	for (uint32_t t = 0; t < e->count; t++)
		e->samples[t] = *weir_series_at(port->part, t, port->column);
	for (enum measure measure = 0; measure < MEASURES; measure++) {
		if (on_switch || (measure != QUEUE && measure != MARKS))
			json_array_set_new(lists[measure], port->index,
					   amount_of(&port->sum, measure) > 0
						   ? encode(e, measure, merged)
						   : json_string(""));
	}
}

/* The least merging with which `lines` lines fit, or else the most that is allowed. */
static uint32_t choose_merging(const struct encoder *e, size_t lines, size_t room_bytes)
{
	uint32_t merged = 1;

	while (lines * line_bytes(e, merged) > room_bytes &&
	       e->count / (2 * merged) >= FEWEST_VALUES)
		merged *= 2;
	return merged;
}

static void put_ports(const struct encoder *e, json_t *history, size_t room_bytes,
		      size_t detail_bytes)
{
	g_autoptr(GArray) ports = list_ports(e->series);
	const uint32_t merged = choose_merging(e, rank_ports(ports), room_bytes);
	json_t *by_measure = weir_put_object(history, "ports"), *lists[MEASURES];
	uint32_t detailed = 0, left_out = 0;

	for (enum measure measure = 0; measure < MEASURES; measure++) {
		lists[measure] = weir_put(by_measure, measure_keys[measure], json_array());
		for (uint32_t i = 0; i < e->series->lab->port_count; i++)
			json_array_append_new(lists[measure], json_null());
	}
	for (unsigned int i = 0; i < ports->len; i++) {
		const struct recorded_port *port = &g_array_index(ports, struct recorded_port, i);

		if (i == detailed && port->line_count * line_bytes(e, 1) <= detail_bytes) {
			detail_bytes -= port->line_count * line_bytes(e, 1);
			detailed++;
			put_port(e, lists, port, 1);
		} else if (port->line_count * line_bytes(e, merged) <= room_bytes) {
			room_bytes -= port->line_count * line_bytes(e, merged);
			put_port(e, lists, port, merged);
		} else {
			left_out++;
		}
	}
	weir_put_count(history, "merged", merged);
	weir_put_count(history, "detailed_ports", detailed);
	weir_put_count(history, "left_out_ports", left_out);
}

static void put_jobs(const struct encoder *e, json_t *history, const struct weir_profile *profile,
		     size_t room_bytes)
{
	const struct weir_series_part *const parts = e->series->parts;
	const uint32_t count = parts[0].column_count - parts[0].port_count;
	const uint32_t kept =
		(uint32_t)MIN(count, room_bytes / (line_bytes(e, 1) + WEIR_NAME_BYTES));
	json_t *jobs = weir_put_object(history, "jobs");

	for (uint32_t job = 0; job < kept; job++) {
		memset(e->samples, 0, e->count * sizeof(*e->samples));
		for (unsigned int w = 0; w < e->series->part_count; w++) {
			for (uint32_t t = 0; t < e->count; t++)
				weir_sample_add(
					&e->samples[t],
					weir_series_at(&parts[w], t, parts[w].port_count + job));
		}
		weir_put(jobs, profile->jobs[job].name, encode(e, RATE, 1));
	}
	weir_put_count(history, "left_out_jobs", count - kept);
}

json_t *weir_history_json(const struct weir_series *series, const struct weir_profile *profile,
			  uint64_t end_ps, size_t most_bytes)
{
	const uint32_t count = series->parts[0].count;
	const size_t side_bytes = most_bytes / SIDE_SHARE;
	const struct encoder e = {
		.series = series,
		.end_ps = end_ps,
		.count = count,
		.interval_ps = series->parts[0].interval_ps,
		.samples = g_new(struct weir_sample, count + 1),
		.values = g_new(double, count + 1),
		.text = g_string_new(""),
	};
	json_t *history = json_object();

	put_ports(&e, history, most_bytes - 2 * side_bytes, side_bytes);
	put_jobs(&e, history, profile, side_bytes);
	g_free(e.samples);
	g_free(e.values);
	g_string_free(e.text, true);
	return history;
}
