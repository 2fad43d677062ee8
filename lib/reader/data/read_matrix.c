/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * htsim's connection matrices: a header of counts, then lines of flows and of triggers. Its two
 * editions, Broadcom's and the Ultra Ethernet Consortium's, differ in a few words and in their unit
 * of time.
 */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "reader/data/connections.h"
#include "reader/data/triggers.h"

#define MAX_LINES (1 << 20)
#define MAX_FLOW_BYTES (UINT64_C(1) << 53)
#define ABSENT INFINITY

const struct weir_key weir_matrix_keys[] = {
	{.name = "file", .required = true},
	{.name = "time_unit"},
	{0},
};

/* A word, and the number that follows it. */
struct field {
	const char *name;
	uint64_t min;
	uint64_t max; /* 0 for a word that stands alone */
};

enum {
	NODES,
	CONNECTIONS,
	TRIGGERS,
	FAILURES
};
static const struct field header_fields[] = {
	[NODES] = {"Nodes", 1, UINT32_MAX},
	[CONNECTIONS] = {"Connections", 0, UINT32_MAX},
	[TRIGGERS] = {"Triggers", 0, UINT32_MAX},
	[FAILURES] = {"Failures", 0, UINT32_MAX},
	{0},
};

enum {
	SIZE,
	START,
	TRIGGER,
	SEND_DONE,
	RECV_DONE,
	FLOW_ID,
	PRIO,
	MSG,
	ADDON
};
static const struct field flow_fields[] = {
	[SIZE] = {"size", 0, MAX_FLOW_BYTES},
	[START] = {"start", 0, WEIR_MAX_TIME_PS},
	[TRIGGER] = {"trigger", 1, UINT32_MAX},
	[SEND_DONE] = {"send_done_trigger", 1, UINT32_MAX},
	[RECV_DONE] = {"recv_done_trigger", 1, UINT32_MAX},
	[FLOW_ID] = {"id", 0, UINT32_MAX},
	[PRIO] = {"prio", 0, UINT32_MAX},
	[MSG] = {"msg", 0, 0},
	[ADDON] = {"addon", 0, 0},
	{0},
};

enum {
	TRIGGER_ID,
	COUNT,
	ONESHOT,
	MULTISHOT,
	BARRIER
};
static const struct field trigger_fields[] = {
	[TRIGGER_ID] = {"id", 1, UINT32_MAX}, [COUNT] = {"count", 1, UINT32_MAX},
	[ONESHOT] = {"oneshot", 0, 0},	      [MULTISHOT] = {"multishot", 0, 0},
	[BARRIER] = {"barrier", 0, 0},	      {0},
};

struct matrix_reader {
	struct weir_lines *lines;
	struct weir_matrix_spec *matrix;
	uint32_t ranks;
	double header[WEIR_DIM(header_fields)];
	struct weir_trigger *triggers;
	GArray *starts; /* doubles, by flow, in the file's unit */
	double latest_start;
	uint32_t latest_line;
	bool has_messages;
	struct weir_connections connections;
};

#define REFUSE(lines, ...) WEIR_REFUSE_LINE(lines, (lines)->number, __VA_ARGS__)

/* Accepts "9e3" and "500.0", which scripts write. Only a start time may have a fraction. */
static int read_number(struct weir_lines *lines, const struct field *field, double *value)
{
	const char *word = weir_lines_word(lines);
	double real;
	const char *rest = word != NULL ? weir_value_number(word, &real) : NULL;

	if (rest == NULL || *rest != '\0' || real < (double)field->min ||
	    real > (double)field->max || (real != rint(real) && field != &flow_fields[START]))
		return REFUSE(lines,
			      "%s needs a whole number from %" PRIu64 " to %" PRIu64
			      ", not \"%.40s\"",
			      field->name, field->min, field->max, word ?: "");
	*value = real;
	return 0;
}

/* The index of the field, or of the table's end. */
static size_t find_field(const struct field *fields, const char *word)
{
	size_t i = 0;

	while (fields[i].name != NULL && strcasecmp(fields[i].name, word) != 0)
		i++;
	return i;
}

static void set_absent(double *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = ABSENT;
}

/* Reads the rest of the line, from `word` on, into `values`, in which the others stay ABSENT. */
static int read_fields(struct weir_lines *lines, const char *word, const struct field *fields,
		       double *values)
{
	while (word != NULL) {
		const size_t i = find_field(fields, word);

		if (fields[i].name == NULL)
			return REFUSE(lines,
				      "unknown word \"%.40s\"; lines look like \"Nodes 16\", "
				      "\"0->1 start 0 size 1000\" or \"trigger id 1 oneshot\"",
				      word);
		if (values[i] != ABSENT)
			return REFUSE(lines, "%s is given twice", fields[i].name);
		values[i] = 0;
		if (fields[i].max != 0 && read_number(lines, &fields[i], &values[i]) < 0)
			return -EINVAL;
		word = weir_lines_word(lines);
		/* A message may have a number, of which htsim makes no use either. */
		if (&fields[i] == &flow_fields[MSG] && word != NULL &&
		    isdigit((unsigned char)word[0]))
			word = weir_lines_word(lines);
	}
	return 0;
}

static double or_zero(double value)
{
	return value != ABSENT ? value : 0;
}

static int read_node(struct matrix_reader *r, uint32_t *place)
{
	static const struct field field = {"each side of ->", 0, UINT32_MAX};
	double node;

	if (read_number(r->lines, &field, &node) < 0)
		return -EINVAL;
	*place = (uint32_t)node;
	if (node >= r->header[NODES])
		return REFUSE(r->lines, "there is no node %u: the header has Nodes %.0f", *place,
			      r->header[NODES]);
	if (node >= r->ranks)
		return REFUSE(r->lines, "there is no rank for node %u: the job has %u ranks",
			      *place, r->ranks);
	return 0;
}

static int read_flow(struct matrix_reader *r)
{
	struct weir_matrix_spec *matrix = r->matrix;
	struct weir_matrix_flow flow = {.line = r->lines->number};
	double values[WEIR_DIM(flow_fields)];

	set_absent(values, WEIR_DIM(values));
	if (read_node(r, &flow.sender) < 0 || read_node(r, &flow.receiver) < 0 ||
	    read_fields(r->lines, weir_lines_word(r->lines), flow_fields, values) < 0)
		return -EINVAL;
	if (values[SIZE] == ABSENT)
		return REFUSE(r->lines, "a flow needs a size");
	if (values[START] == ABSENT && values[TRIGGER] == ABSENT)
		return REFUSE(r->lines, "a flow needs a start or a trigger");

	const double start = or_zero(values[START]);

	if (start > r->latest_start) {
		r->latest_start = start;
		r->latest_line = flow.line;
	}
	g_array_append_val(r->starts, start);
	r->has_messages |= values[MSG] != ABSENT;
	flow.bytes = (uint64_t)values[SIZE];
	flow.trigger = (uint32_t)or_zero(values[TRIGGER]);
	flow.send_done_trigger = (uint32_t)or_zero(values[SEND_DONE]);
	flow.recv_done_trigger = (uint32_t)or_zero(values[RECV_DONE]);
	WEIR_APPEND(matrix->flows, matrix->flow_count, flow);
	return weir_connections_assign(&r->connections, (uint32_t)or_zero(values[FLOW_ID]),
				       values[MSG] != ABSENT);
}

static int read_trigger(struct matrix_reader *r)
{
	double values[WEIR_DIM(trigger_fields)];

	set_absent(values, WEIR_DIM(values));
	if (read_fields(r->lines, weir_lines_word(r->lines), trigger_fields, values) < 0)
		return -EINVAL;

	const bool multishot = values[MULTISHOT] != ABSENT, barrier = values[BARRIER] != ABSENT;

	if (values[TRIGGER_ID] == ABSENT || (values[ONESHOT] != ABSENT) + multishot + barrier != 1)
		return REFUSE(r->lines,
			      "a trigger needs an id, and one of oneshot, multishot and barrier");
	if (barrier && values[COUNT] == ABSENT)
		return REFUSE(r->lines, "a barrier needs a count");

	const struct weir_trigger trigger = {
		.id = (uint32_t)values[TRIGGER_ID],
		.line = r->lines->number,
		.count = barrier ? (uint32_t)values[COUNT] : 1,
		.multishot = multishot,
	};

	WEIR_APPEND(r->triggers, r->matrix->trigger_count, trigger);
	return 0;
}

/* Whether a line is free text above the header. */
static bool is_title(const struct matrix_reader *r, const char *word)
{
	return r->header[NODES] == ABSENT && r->header[CONNECTIONS] == ABSENT &&
	       r->matrix->flow_count + r->matrix->trigger_count == 0 &&
	       !isdigit((unsigned char)word[0]) &&
	       header_fields[find_field(header_fields, word)].name == NULL;
}

static int read_line(struct matrix_reader *r)
{
	char *arrow = strstr(r->lines->rest, "->");

	if (r->matrix->flow_count == MAX_LINES || r->matrix->trigger_count == MAX_LINES)
		return REFUSE(r->lines, "a matrix has under %d flows, and as many triggers",
			      MAX_LINES);
	if (arrow != NULL) {
		arrow[0] = arrow[1] = ' ';
		return read_flow(r);
	}

	const char *word = weir_lines_word(r->lines);

	if (strcasecmp(word, "trigger") == 0)
		return read_trigger(r);
	if (strcasecmp(word, "failure") == 0)
		return REFUSE(r->lines, "weir cannot use a failure line, which names a link of "
					"htsim's own topology; use the profile's events");
	return is_title(r, word) ? 0 : read_fields(r->lines, word, header_fields, r->header);
}

/* A count that is wrong is the sign of a file that was cut short. */
static int check_count(const struct matrix_reader *r, size_t field, uint32_t count)
{
	if (r->header[field] != ABSENT && r->header[field] != count)
		return WEIR_REFUSE_LINE(r->lines, r->lines->number - 1,
					"the header has %s %.0f, but the file ends after %u",
					header_fields[field].name, r->header[field], count);
	return 0;
}

/*
 * No file names its unit. htsim's scripts write picoseconds, as multiples of a microsecond or
 * spread over some. Its Ultra Ethernet edition reads microseconds for RoCE and UET, and is alone in
 * having messages. A matrix that spreads its flows over less than a nanosecond cannot mean
 * picoseconds.
 */
static int infer_time_unit(const struct matrix_reader *r, uint64_t *unit_ps)
{
	const bool fits_ps = r->latest_start >= WEIR_NS;
	const bool fits_us = r->latest_start < WEIR_US;

	if (r->has_messages ? !fits_us : fits_ps && fits_us)
		return WEIR_REFUSE_LINE(
			r->lines, r->latest_line,
			"start %.15g could be in picoseconds or, as htsim's Ultra Ethernet edition "
			"reads it, in microseconds; give the job time_unit = \"ps\" or \"us\"",
			r->latest_start);
	*unit_ps = fits_us ? WEIR_US : 1;
	r->matrix->assumes_microseconds = fits_us && r->latest_start > 0 && !r->has_messages;
	return 0;
}

static int read_time_unit(const struct weir_setting *given, uint64_t *unit_ps,
			  struct weir_error *err)
{
	static const uint64_t units_ps[] = {1, WEIR_NS, WEIR_US, WEIR_MS, WEIR_S};
	struct choice {
		unsigned int index;
	} choice = {0};
	const struct weir_key key = {WEIR_KEY("time_unit", CHOICE, struct choice, index),
				     .choices = WEIR_CHOICES("ps", "ns", "us", "ms", "s")};
	const int rc = weir_value_read(given, &key, &choice, err);

	*unit_ps = units_ps[choice.index];
	return rc;
}

static int set_start_times(const struct matrix_reader *r, const struct weir_setting *time_unit)
{
	uint64_t unit_ps;
	const int rc = time_unit != NULL ? read_time_unit(time_unit, &unit_ps, r->lines->err)
					 : infer_time_unit(r, &unit_ps);

	if (rc < 0)
		return rc;
	if (r->latest_start * (double)unit_ps > (double)WEIR_MAX_TIME_PS)
		return WEIR_REFUSE_LINE(r->lines, r->latest_line,
					"start %.15g is after more than 30 days, in this time_unit",
					r->latest_start);
	for (uint32_t i = 0; i < r->matrix->flow_count; i++)
		r->matrix->flows[i].start_ps =
			(uint64_t)rint(g_array_index(r->starts, double, i) * (double)unit_ps);
	return 0;
}

static int read_matrix(struct weir_lines *lines, const struct weir_job_reader *reader)
{
	struct weir_matrix_spec *matrix = &reader->job->matrix;
	struct matrix_reader r = {
		.lines = lines,
		.matrix = matrix,
		.ranks = reader->job->from.count,
		.starts = g_array_new(false, false, sizeof(double)),
	};
	int rc = 0;

	set_absent(r.header, WEIR_DIM(r.header));
	weir_connections_init(&r.connections, lines, matrix);
	while (rc == 0 && weir_lines_next(lines))
		rc = read_line(&r);
	rc = rc ?: check_count(&r, CONNECTIONS, matrix->flow_count);
	rc = rc ?: check_count(&r, TRIGGERS, matrix->trigger_count);
	if (rc == 0 && matrix->flow_count == 0)
		rc = WEIR_REFUSE_LINE(lines, 1, "the matrix has no flows");
	rc = rc ?: set_start_times(&r, weir_job_given(reader, "time_unit"));
	rc = rc ?: weir_triggers_resolve(lines, r.triggers, matrix);
	if (rc == 0)
		weir_connections_sort(matrix);
	weir_connections_free(&r.connections);
	g_array_unref(r.starts);
	free(r.triggers);
	return rc;
}

int weir_finish_matrix(const struct weir_job_reader *reader)
{
	const struct weir_matrix_spec *matrix = &reader->job->matrix;
	int rc = weir_lines_read(reader, "file", read_matrix);
	double bytes = 0;

	for (uint32_t i = 0; i < matrix->flow_count; i++)
		bytes += (double)matrix->flows[i].bytes;
	return rc ?: weir_check_messages(reader, bytes);
}
