/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cli/screen.h"

#include <glib.h>
#include <stdlib.h>

#include <rte_common.h>

#include "result/value.h"
#include "text/escape.h"

/* The lines besides rows: three of heading, the titles, a blank line, and the help for keys. */
#define OTHER_LINES 6U
#define MAX_EVENT_LINES 5U

static const struct weir_column port_columns[] = {
	{"PORT", "port"},
	{"LINK", "link"},
	{">RX", "rx_bps"},
	{">TX", "tx_bps"},
	{">QUEUE", "queue_bytes"},
	{">PAUSED", "paused_share"},
	{">PFC/s", "pfc_tx_per_second"},
	{">MARKS/s", "ecn_marked_per_second"},
	{">DROPS", "drops"},
};

static const struct weir_column queue_columns[] = {
	{"QUEUE", "queue"},
	{"CLASS", "class"},
	{">TX", "tx_bps"},
	{">DEPTH", "queue_bytes"},
	{">PAUSED", "paused_share"},
	{">XOFF/s", "xoff_tx_per_second"},
	{">MARKS/s", "ecn_marked_per_second"},
	{">DROPS", "drops"},
	{"STORM", "stormed"},
};

static const struct {
	const char *name;
	const char *key;
} orders[WEIR_SCREEN_ORDERS] = {
	{"lab", ""},	    {"rate", "tx_bps"}, {"queue", "queue_bytes"}, {"pause", "paused_share"},
	{"drops", "drops"},
};

struct rank {
	double value;
	size_t index;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	if (a->value != b->value)
		return a->value > b->value ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/* A new array of the `count` rows that are scrolled into view, in the chosen order. */
static json_t *visible_rows(const struct weir_screen *screen, const json_t *rows, size_t count)
{
	const size_t all = json_array_size(rows);
	g_autofree struct rank *ranks = g_new(struct rank, all + 1);

	for (size_t i = 0; i < all; i++) {
		const json_t *row = json_array_get(rows, i);

		ranks[i] = (struct rank){weir_result_real(row, orders[screen->order].key), i};
	}
	qsort(ranks, all, sizeof(*ranks), compare_ranks);

	json_t *visible = json_array();

	for (size_t i = screen->first_row; i < screen->first_row + count; i++)
		json_array_append(visible, json_array_get(rows, ranks[i].index));
	return visible;
}

static json_int_t status_count(const json_t *status, const char *group, const char *key)
{
	return json_integer_value(json_object_get(json_object_get(status, group), key));
}

static void write_heading(const struct weir_screen *screen, FILE *out)
{
	const json_t *status = screen->status;
	char text[WEIR_QUANTITY_BYTES];

	fprintf(out, "lab clock %s%s   weir ",
		weir_result_format("elapsed_s", json_object_get(status, "elapsed_s"), text),
		screen->frozen ? " (frozen)" : "");
	weir_put_text(weir_result_text(status, "command"), out);
	fputc(' ', out);
	weir_put_text(weir_result_text(status, "lab"), out);
	fprintf(out, "\ndrops %lld (%lld lossless)   PFC sent %lld   marked %lld   storms %lld\n\n",
		status_count(status, "totals", "drops"),
		status_count(status, "totals", "lossless_drops"),
		status_count(status, "totals", "pfc_tx_frames"),
		status_count(status, "totals", "ecn_marked_frames"),
		status_count(status, "events", "storm_detected"));
}

void weir_screen_write(struct weir_screen *screen, unsigned int height, FILE *out)
{
	const json_t *rows = json_object_get(screen->rows, weir_screen_list(screen));
	const json_t *entries = json_object_get(screen->log, "entries");
	const size_t all = json_array_size(rows), logged = json_array_size(entries);
	const size_t room = height > OTHER_LINES ? height - OTHER_LINES : 1;
	const size_t event_room = RTE_MIN(room / 4, (size_t)MAX_EVENT_LINES);
	const size_t events = RTE_MIN(logged, event_room);
	const size_t count = RTE_MIN(all, room - events);

	screen->first_row = RTE_MIN(screen->first_row, all - count);

	json_t *visible = visible_rows(screen, rows, count);

	write_heading(screen, out);
	if (screen->by_priority)
		weir_rows_write(visible, queue_columns, RTE_DIM(queue_columns), out);
	else
		weir_rows_write(visible, port_columns, RTE_DIM(port_columns), out);
	json_decref(visible);
	for (size_t i = logged - events; i < logged; i++)
		weir_event_write(json_array_get(entries, i), out);
	fprintf(out, "%zu-%zu of %zu   q quit   v %s   s order (%s)   space freeze   j k scroll\n",
		screen->first_row + (count > 0), screen->first_row + count, all,
		screen->by_priority ? "ports" : "queues", orders[screen->order].name);
}
