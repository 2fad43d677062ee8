/* SPDX-License-Identifier: BSD-3-Clause */
/* Background flows, and the file of flow sizes that they are drawn from. */
#include <math.h>

#include "base/macros.h"
#include "reader/data/lines.h"

#define DIGITS "0123456789"
#define MAX_POINTS (1 << 20)
#define MAX_FLOW_BYTES 1e12
/* Each flow has a queue pair of its own for the whole run. */
#define MAX_FLOWS 500000
/* How far a CDF's last share may be from 100%, since files round their numbers. */
#define END_TOLERANCE 1e-3
/* How far the mean that a file states may be from that of its points. */
#define MEAN_TOLERANCE 0.01
/* The one workload of Homa's whose sizes its simulator multiplies by a packet's payload. */
#define HOMA_PACKETS_NAME "DCTCP_MsgSizeDist"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_job_spec, field)
const struct weir_key weir_background_keys[] = {
	{.name = "cdf", .required = true},
	{KEY("size_unit", SIZE, background.size_unit_bytes), .preset = "1", .min = 1,
	 .max = 1 << 30},
	{KEY("load", REAL, background.load), .low = 1e-6, .high = 1, .required = true},
	{KEY("duration", TIME, duration_ps), .min = WEIR_NS, .max = WEIR_MAX_TIME_PS,
	 .required = true},
	{0},
};

static bool read_number(const char *word, const char *unit, double *value)
{
	const char *rest = weir_value_number(word, value);

	return rest != NULL && (*rest == '\0' || strcmp(rest, unit) == 0);
}

/*
 * Cuts a line into at most `room` cells, and returns their count. A comma parts cells only if
 * `commas_part` and nothing else does, since much of the world writes 0,5 for a half.
 */
static unsigned int split(char *line, char **cells, unsigned int room, bool commas_part)
{
	unsigned int count = 0;
	char *rest;

	for (char *cell = strtok_r(line, " \t;\"", &rest); cell != NULL && count < room;
	     cell = strtok_r(NULL, " \t;\"", &rest)) {
		cell += strspn(cell, ",");
		for (char *end = cell + strlen(cell); end > cell && end[-1] == ',';)
			*--end = '\0';
		if (*cell != '\0' && strcmp(cell, "%") != 0)
			cells[count++] = cell;
	}
	if (count != 1 || !commas_part)
		return count;
	count = 0;
	for (char *cell = strtok_r(cells[0], ",", &rest); cell != NULL && count < room;
	     cell = strtok_r(NULL, ",", &rest))
		cells[count++] = cell;
	return count;
}

/* Whether a size may have a thousands separator: "1,000", or "1.000" in a file with semicolons. */
static bool may_group_digits(const char *size, bool has_semicolon)
{
	const char *mark = size + strspn(size, DIGITS);

	return (*mark == ',' || (*mark == '.' && has_semicolon)) && mark - size <= 3 &&
	       strspn(mark + 1, DIGITS) == 3;
}

/* A line may have one number in place of two only if `may_be_alone`. Its share is then NAN. */
static int read_point(struct weir_lines *lines, struct weir_cdf_point *point, bool may_be_alone)
{
	const bool has_semicolon = strchr(lines->rest, ';') != NULL;
	char *cells[3];
	const unsigned int count =
		split(lines->rest, cells, WEIR_DIM(cells), !may_be_alone || !has_semicolon);

	if (count == 2 && may_group_digits(cells[0], has_semicolon))
		return WEIR_REFUSE_LINE(lines, lines->number,
					"the size %.40s is ambiguous, as its separator could mark "
					"thousands or a fraction; write it with digits alone",
					cells[0]);
	for (unsigned int i = 0; i < count; i++) {
		char *comma = strchr(cells[i], ',');

		if (comma != NULL)
			*comma = '.';
	}
	point->share = NAN;
	if (count == 1 && may_be_alone && read_number(cells[0], "B", &point->bytes))
		return 0;
	if (count == 2 && read_number(cells[0], "B", &point->bytes) &&
	    read_number(cells[1], "%", &point->share))
		return 0;
	return WEIR_REFUSE_LINE(
		lines, lines->number,
		"a line has two numbers: a size in bytes, and the share of flows up "
		"to it");
}

static int add_point(struct weir_lines *lines, struct weir_background_spec *spec,
		     struct weir_cdf_point point)
{
	const struct weir_cdf_point last = spec->point_count > 0
						   ? spec->points[spec->point_count - 1]
						   : (struct weir_cdf_point){0};

	if (point.bytes < 0 || point.bytes > MAX_FLOW_BYTES)
		return WEIR_REFUSE_LINE(lines, lines->number,
					"found %g, but a size is from 0 to 1 TB", point.bytes);
	if (point.bytes < last.bytes)
		return WEIR_REFUSE_LINE(lines, lines->number, "the size falls from %.10g to %.10g",
					last.bytes, point.bytes);
	if (point.share < last.share)
		return WEIR_REFUSE_LINE(lines, lines->number,
					"the share falls from %g to %g, but it must be cumulative",
					last.share, point.share);
	if (spec->point_count == MAX_POINTS)
		return WEIR_REFUSE_LINE(lines, lines->number, "a CDF has at most %d points",
					MAX_POINTS);
	WEIR_APPEND(spec->points, spec->point_count, point);
	return 0;
}

/* Scales the shares, which may be percentages, to end at 1, and works out the mean size. */
static int normalize(struct weir_lines *lines, struct weir_background_spec *spec,
		     unsigned int last_line)
{
	if (spec->point_count == 0)
		return WEIR_REFUSE_LINE(lines, 1,
					"there is no line with a size and a cumulative share");

	const double whole = spec->points[spec->point_count - 1].share;
	struct weir_cdf_point last = {spec->points[0].bytes, 0};

	if (fabs(whole - 1) > END_TOLERANCE && fabs(whole / 100 - 1) > END_TOLERANCE)
		return WEIR_REFUSE_LINE(
			lines, last_line,
			"the last share is %g, but a CDF ends at 100 or at 1, and has "
			"its sizes in the first column",
			whole);
	for (uint32_t i = 0; i < spec->point_count; i++) {
		struct weir_cdf_point *point = &spec->points[i];

		point->share /= whole;
		spec->mean_bytes += (point->share - last.share) * (point->bytes + last.bytes) / 2;
		last = *point;
	}
	if (spec->mean_bytes < 1)
		return WEIR_REFUSE_LINE(lines, last_line, "the mean size is under one byte");
	return 0;
}

/* Makes the points the only sizes that there are, by rising to each without a gain in share. */
static void make_discrete(struct weir_background_spec *spec)
{
	struct weir_cdf_point *points = g_new(struct weir_cdf_point, 2 * (size_t)spec->point_count);

	for (size_t i = 0; i < spec->point_count; i++) {
		points[2 * i] = (struct weir_cdf_point){spec->points[i].bytes,
							i > 0 ? spec->points[i - 1].share : 0};
		points[2 * i + 1] = spec->points[i];
	}
	g_free(spec->points);
	spec->points = points;
	spec->point_count *= 2;
}

/*
 * Homa's files begin with their mean. Its simulator draws only the listed sizes, where HPCC's draws
 * those between them too, and the mean tells which of the two a file is meant for.
 */
static int follow_stated_mean(struct weir_lines *lines, struct weir_background_spec *spec,
			      double stated_bytes, unsigned int line)
{
	double discrete_bytes = 0, last_share = 0;

	for (uint32_t i = 0; i < spec->point_count; i++) {
		discrete_bytes += (spec->points[i].share - last_share) * spec->points[i].bytes;
		last_share = spec->points[i].share;
	}

	const double discrete_error = fabs(discrete_bytes - stated_bytes);
	const double linear_error = fabs(spec->mean_bytes - stated_bytes);

	if (fmin(discrete_error, linear_error) > MEAN_TOLERANCE * spec->mean_bytes)
		return WEIR_REFUSE_LINE(
			lines, line,
			"a number alone on the first line is the mean size, here %.7g bytes; but "
			"the points have a mean of %.7g, or %.7g with the sizes between them",
			stated_bytes, discrete_bytes, spec->mean_bytes);
	if (discrete_error < linear_error) {
		make_discrete(spec);
		spec->mean_bytes = discrete_bytes;
	}
	return 0;
}

static int read_cdf(struct weir_lines *lines, const struct weir_job_reader *reader)
{
	struct weir_background_spec *spec = &reader->job->background;
	unsigned int last_line = 0, mean_line = 0;
	double mean_bytes = 0;

	if (weir_job_given(reader, "size_unit") == NULL &&
	    g_str_has_prefix(basename(lines->path), HOMA_PACKETS_NAME))
		return WEIR_REFUSE_LINE(
			lines, 1,
			"Homa's workload of this name counts packets of 1442 bytes; "
			"give the job size_unit = 1442, or 1 if these are bytes");
	while (weir_lines_next(lines)) {
		const char *first = lines->rest + strspn(lines->rest, " \t,;\"");
		struct weir_cdf_point point;

		/* Titles and headers stand above the first number. */
		if (last_line == 0 && weir_value_number(first, &point.bytes) == NULL)
			continue;
		if (read_point(lines, &point, last_line == 0) < 0)
			return -EINVAL;
		last_line = lines->number;
		point.bytes *= (double)spec->size_unit_bytes;
		if (isnan(point.share)) {
			mean_bytes = point.bytes;
			mean_line = last_line;
		} else if (add_point(lines, spec, point) < 0) {
			return -EINVAL;
		}
	}
	if (normalize(lines, spec, last_line) < 0)
		return -EINVAL;
	return mean_line != 0 ? follow_stated_mean(lines, spec, mean_bytes, mean_line) : 0;
}

int weir_finish_background(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	struct weir_rank hosts[WEIR_MAX_NODES];
	const uint32_t host_count = weir_ranks_list_hosts(&job->from, hosts);
	double bytes = 0;
	int rc = weir_lines_read(reader, "cdf", read_cdf);

	if (rc < 0)
		return rc;
	for (uint32_t i = 0; i < host_count; i++)
		bytes += (double)weir_host_speed_bps(reader->lab, hosts[i].node) / 8 *
			 job->background.load * weir_seconds(job->duration_ps);

	const double flows = bytes / job->background.mean_bytes;

	if (flows > MAX_FLOWS)
		return WEIR_REFUSE(weir_job_blame(reader, "duration", "load"), reader->err,
				   "this would start about %.0f flows, and the limit is %d; "
				   "shorten the duration or lower the load",
				   flows, MAX_FLOWS);
	return weir_check_pair_count(reader, (uint64_t)flows) ?: weir_check_messages(reader, bytes);
}
