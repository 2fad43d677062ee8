/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/requests.h"

#include <jansson.h>
#include <math.h>

#include "reader/trace/csv.h"

#define REFUSE(lines, ...) WEIR_REFUSE_LINE(lines, (lines)->number, __VA_ARGS__)

enum {
	TIME,
	PROMPT,
	OUTPUT,
	FIELDS
};
static const char *const azure_names[] = {"TIMESTAMP", "ContextTokens", "GeneratedTokens", NULL};
static const char *const mooncake_names[] = {"timestamp", "input_length", "output_length"};

struct row {
	double time_us; /* a double holds a date to the microsecond */
	uint64_t tokens[FIELDS]; /* of PROMPT and OUTPUT */
};

static int check_header(const struct weir_lines *lines, const struct weir_csv *csv)
{
	for (unsigned int i = 0; i < FIELDS; i++) {
		if (csv->columns[i] < 0)
			return REFUSE(lines, "the header has no column %s", azure_names[i]);
	}
	return 0;
}

static int read_azure(struct weir_lines *lines, const struct weir_csv *csv, struct row *row)
{
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	const char *cells[FIELDS];
	int rc = 0;

	weir_csv_row(csv, lines, cells);

	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(cells[TIME], utc);

	if (date == NULL)
		return REFUSE(lines,
			      "%s needs a time such as 2023-11-16 18:17:03.97996, not \"%.40s\"",
			      azure_names[TIME], cells[TIME]);
	row->time_us = (double)g_date_time_to_unix(date) * 1e6 + g_date_time_get_microsecond(date);
	for (unsigned int i = PROMPT; rc == 0 && i < FIELDS; i++)
		rc = weir_lines_number(lines, azure_names[i], cells[i], 0, WEIR_MAX_REQUEST_TOKENS,
				       &row->tokens[i]);
	return rc;
}

static int read_mooncake(struct weir_lines *lines, struct row *row)
{
	json_error_t error;
	json_auto_t *object = json_loads(lines->rest, JSON_DECODE_INT_AS_REAL, &error);

	if (object == NULL)
		return REFUSE(lines, "each line must be a JSON object: %s", error.text);
	for (unsigned int i = 0; i < FIELDS; i++) {
		const json_t *value = json_object_get(object, mooncake_names[i]);
		const double number = json_is_number(value) ? json_number_value(value) : -1;

		if (i == TIME && (number < 0 || number > 0x1p53))
			return REFUSE(lines, "a request needs a %s, in ms", mooncake_names[i]);
		if (i != TIME &&
		    (number < 0 || number > WEIR_MAX_REQUEST_TOKENS || number != rint(number)))
			return REFUSE(lines, "%s needs a whole number from 0 to %d",
				      mooncake_names[i], WEIR_MAX_REQUEST_TOKENS);
		if (i == TIME)
			row->time_us = number * 1000;
		else
			row->tokens[i] = (uint64_t)number;
	}
	return 0;
}

static int read_rows(struct weir_lines *lines, uint32_t most, GArray *rows)
{
	struct weir_csv csv = {0};

	while (rows->len < most && weir_lines_next(lines)) {
		const bool is_json =
			csv.wanted == 0 &&
			(rows->len > 0 || lines->rest[strspn(lines->rest, " \t")] == '{');
		struct row row = {0};

		if (!is_json && weir_csv_header(&csv, lines, azure_names)) {
			if (check_header(lines, &csv) < 0)
				return -EINVAL;
			continue;
		}
		/* Any other line above the header is a title. */
		if (!is_json && csv.wanted == 0)
			continue;
		if ((is_json ? read_mooncake(lines, &row) : read_azure(lines, &csv, &row)) < 0)
			return -EINVAL;
		g_array_append_val(rows, row);
	}
	if (rows->len == 0)
		return WEIR_REFUSE_LINE(
			lines, 1,
			"the file has no requests, as rows under %s,%s,%s or as lines "
			"of JSON",
			azure_names[TIME], azure_names[PROMPT], azure_names[OUTPUT]);
	if (rows->len > WEIR_MAX_REQUESTS)
		return REFUSE(lines, "a job has at most %d requests; give it a count",
			      WEIR_MAX_REQUESTS);
	return 0;
}

static int compare_times(const void *a, const void *b)
{
	const double first = ((const struct row *)a)->time_us;
	const double second = ((const struct row *)b)->time_us;

	return (first > second) - (first < second);
}

int weir_read_requests(struct weir_lines *lines, uint32_t most, double speedup,
		       struct weir_inference_plan *plan)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));

	if (read_rows(lines, most, rows) < 0)
		return -EINVAL;
	g_array_sort(rows, compare_times);
	plan->requests = g_new(struct weir_request, rows->len);
	plan->request_count = rows->len;
	for (unsigned int i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);
		const double arrival_ps =
			(row->time_us - g_array_index(rows, struct row, 0).time_us) *
			(double)WEIR_US / speedup;

		if (arrival_ps > (double)WEIR_MAX_TIME_PS)
			return WEIR_REFUSE_LINE(lines, 1,
						"its requests span over 30 days; give the job a "
						"speedup, or a count");
		/* A request that failed has no tokens in some traces. It still took a step. */
		plan->requests[i] = (struct weir_request){(uint64_t)rint(arrival_ps),
							  (uint32_t)MAX(row->tokens[PROMPT], 1),
							  (uint32_t)MAX(row->tokens[OUTPUT], 1)};
	}
	return 0;
}
