/* SPDX-License-Identifier: BSD-3-Clause */
/* A description as text. */
#include "base/macros.h"
#include "check/description.h"
#include "report/text/columns.h"
#include "result/uplinks.h"
#include "result/value.h"
#include "text/escape.h"

static const struct weir_column class_columns[] = {
	{">priority", "priority"},
	{">DSCP", "dscp"},
	{"lossless", "lossless"},
	{"strict", "strict"},
	{">weight", "weight"},
	{">ECN kmin", "ecn.kmin_bytes"},
	{">kmax", "ecn.kmax_bytes"},
	{">pmax", "ecn.pmax"},
	{">trims to", "trim.size_bytes"},
	{">in priority", "trim.priority"},
	{">with DSCP", "trim.dscp"},
};
static const struct weir_column port_class_columns[] = {
	{"lossless", "lossless"},
	{"strict", "strict"},
	{">weight", "weight"},
	{">reserve", "reserve_bytes"},
	{">alpha", "alpha"},
	{">limit", "limit_bytes"},
	{">ECN kmin", "ecn.kmin_bytes"},
	{">kmax", "ecn.kmax_bytes"},
	{">pmax", "ecn.pmax"},
	{">trims to", "trim.size_bytes"},
	{">in priority", "trim.priority"},
	{">with DSCP", "trim.dscp"},
};
static const struct weir_column credit_columns[] = {
	{">credit", "credit_bytes"},
	{">needed", "needed_bytes"},
	{">report every", "report_bytes"},
	{">allows", "allowed_bps"},
	{">of short frames", "short_frames_bps"},
};
static const struct weir_column switch_columns[] = {
	{"mode", "mode"},
	{">tier", "tier"},
	{"external", "external"},
	{">ports", "ports"},
	{">buffer", "buffer.size_bytes"},
	{">shared", "buffer.shared_bytes"},
	{">headroom", "buffer.headroom_bytes"},
	{">reserved", "buffer.reserved_bytes"},
	{">alpha", "buffer.alpha"},
};
static const struct weir_column host_columns[] = {
	{"IP", "ip"},
	{"MAC", "mac"},
	{">endpoints", "endpoints"},
};
static const struct weir_column port_columns[] = {
	{"peer", "peer"},      {">speed", "speed_bps"},		{">delay", "delay_s"},
	{">MTU", "mtu_bytes"}, {">headroom", "headroom_bytes"}, {"device", "device"},
};
static const struct weir_column lag_columns[] = {
	{"ports", "ports"},
	{">speed", "speed_bps"},
	{">min_links", "min_links"},
	{"LACP", "lacp"},
};
static const struct weir_column tenant_columns[] = {
	{">VNI", "vni"},
	{">layer", "layer"},
	{">VTEPs", "vteps"},
	{">hosts", "hosts"},
};
static const struct weir_column vtep_columns[] = {{"source", "ip"}, {"router MAC", "mac"}};
static const struct weir_column job_columns[] = {
	{"pattern", "pattern"},	   {">senders", "senders"},	  {">priority", "priority"},
	{">size", "size_bytes"},   {">iterations", "iterations"}, {"congestion", "congestion"},
	{">frame", "frame_bytes"},
};

static const struct weir_column tier_columns[] = {
	{">switches", "switches"},
	{">oversubscription", "oversubscription"},
	{"worst", "worst_switch"},
};

static bool is_among(const json_t *shapes, const json_t *shape)
{
	for (size_t i = 0; i < json_array_size(shapes); i++) {
		if (json_equal(json_array_get(shapes, i), shape))
			return true;
	}
	return false;
}

/* Keeps the first of each set of rows that differ only in names and addresses. */
static json_t *pick_samples(json_t *rows)
{
	static const char *const identities[] = {"ip", "mac", "peer"};
	json_t *samples = json_object(), *shapes = json_array(), *row;
	const char *name;

	json_object_foreach(rows, name, row) {
		json_auto_t *shape = json_copy(row);

		for (size_t i = 0; i < WEIR_DIM(identities); i++)
			json_object_del(shape, identities[i]);
		if (json_object_size(samples) < WEIR_MAX_ROWS && !is_among(shapes, shape)) {
			json_array_append(shapes, shape);
			json_object_set(samples, name, row);
		}
	}
	json_decref(shapes);
	return samples;
}

static void write_table(json_t *rows, const char *title, const struct weir_column *columns,
			unsigned int count, FILE *out)
{
	/* A topology makes many nodes alike, but the user wrote each job. */
	const bool is_sampled = json_object_size(rows) > WEIR_MAX_ROWS && columns != job_columns;
	json_auto_t *shown = is_sampled ? pick_samples(rows) : json_incref(rows);

	weir_columns_write_up_to(SIZE_MAX, shown, title, columns, count, out);
	weir_write_left_out(json_object_size(rows) - json_object_size(shown), "Rows", out);
}

/* A row for each member of each port's `key`, which are classes. */
static void write_port_classes(json_t *ports, const char *key, const char *title,
			       const struct weir_column *columns, unsigned int count, FILE *out)
{
	json_t *rows = json_object(), *port, *class;
	const char *port_name, *class_name;

	json_object_foreach(ports, port_name, port) {
		json_object_foreach(json_object_get(port, key), class_name, class) {
			char name[4 * WEIR_NAME_BYTES];

			snprintf(name, sizeof(name), "%s at %s", class_name, port_name);
			json_object_set(rows, name, class);
		}
	}
	write_table(rows, title, columns, count, out);
	json_decref(rows);
}

static void write_size(const json_t *description, FILE *out)
{
	static const char *const keys[] = {"hosts", "ranks", "switches", "links"};
	const json_t *size = json_object_get(description, "size");
	const json_t *bisection = json_object_get(description, "bisection");
	const json_t *routing = json_object_get(description, "routing");
	const double bps = json_number_value(json_object_get(bisection, "bandwidth_bps"));
	const double full_bps = json_number_value(json_object_get(bisection, "full_bps"));
	char text[WEIR_QUANTITY_BYTES];

	for (size_t i = 0; i < WEIR_DIM(keys); i++)
		fprintf(out, "%s%s %" JSON_INTEGER_FORMAT, i == 0 ? "Size       " : ", ", keys[i],
			json_integer_value(json_object_get(size, keys[i])));
	fputc('\n', out);
	weir_uplinks_write(description, sizeof("Bisection  ") - 1, out);
	if (routing != NULL)
		fprintf(out, "Routing    %s, in a %s; priorities that a lossless class needs: %d\n",
			weir_result_text(routing, "algorithm"),
			weir_result_text(routing, "topology"),
			(int)json_integer_value(json_object_get(routing, "needed_priorities")));
	if (full_bps > 0)
		fprintf(out, "Bisection  %s each way, %.4g%% of what half the hosts can send\n",
			weir_format_rate(bps, text), 100 * bps / full_bps);
	fputc('\n', out);
}

void weir_description_write_warnings(const json_t *description, FILE *out)
{
	const json_t *warnings = json_object_get(description, "warnings");
	const size_t count = json_array_size(warnings);

	for (size_t i = 0; i < count && i < WEIR_MAX_ROWS; i++) {
		fputs("Warning: ", out);
		weir_put_text(weir_result_text(json_array_get(warnings, i), "text"), out);
		fputc('\n', out);
	}
	weir_write_left_out(count > WEIR_MAX_ROWS ? count - WEIR_MAX_ROWS : 0, "Warnings", out);
}

void weir_description_write(json_t *description, FILE *out)
{
	static const struct {
		const char *key;
		const char *title;
		const struct weir_column *columns;
		unsigned int count;
	} tables[] = {
		{"classes", "class", class_columns, WEIR_DIM(class_columns)},
		{"switches", "switch", switch_columns, WEIR_DIM(switch_columns)},
		{"hosts", "host", host_columns, WEIR_DIM(host_columns)},
		{"ports", "port", port_columns, WEIR_DIM(port_columns)},
		{"lags", "LAG", lag_columns, WEIR_DIM(lag_columns)},
		{"tenants", "tenant", tenant_columns, WEIR_DIM(tenant_columns)},
		{"vteps", "VTEP", vtep_columns, WEIR_DIM(vtep_columns)},
		{"jobs", "job", job_columns, WEIR_DIM(job_columns)},
		{"tiers", "tier", tier_columns, WEIR_DIM(tier_columns)},
	};

	for (size_t i = 0; i < WEIR_DIM(tables); i++)
		write_table(json_object_get(description, tables[i].key), tables[i].title,
			    tables[i].columns, tables[i].count, out);
	write_port_classes(json_object_get(description, "ports"), "classes", "class at port",
			   port_class_columns, WEIR_DIM(port_class_columns), out);
	write_port_classes(json_object_get(description, "ports"), "credits", "credit for class",
			   credit_columns, WEIR_DIM(credit_columns), out);
	write_size(description, out);
	weir_description_write_warnings(description, out);
	fputs("No errors found.\n", out);
}
