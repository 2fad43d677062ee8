/* SPDX-License-Identifier: BSD-3-Clause */
/* The lab's text. */
#include <math.h>
#include <string.h>

#include "import/sonic.h"

#define DSCPS_IN_A_LINE 20
#define MAX_USUAL_POLL_MS 1000

static double whole_cells(const struct weir_sonic *s, double bytes)
{
	return ceil(bytes / s->cell_bytes) * s->cell_bytes;
}

/* Hosts send the first of the list. */
static void put_dscps(FILE *out, uint64_t dscps, unsigned int priority)
{
	const unsigned int first = weir_sonic_first_dscp(dscps, priority);
	unsigned int count = 1;

	fprintf(out, "    dscp       = [%u", first);
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++) {
		if (dscp != first && (dscps >> dscp & 1) != 0)
			fprintf(out, ",%s%u",
				count++ % DSCPS_IN_A_LINE == 0 ? "\n                  " : " ",
				dscp);
	}
	fputs("];\n", out);
}

static void put_whole(FILE *out, const char *key, double value)
{
	if (value > 0)
		fprintf(out, "    %-10s = %.0f;\n", key, value);
}

static void put_class(const struct weir_sonic *s, FILE *out, unsigned int priority)
{
	const struct weir_sonic_class *class = &s->classes[priority];
	const struct weir_sonic_profile *buffer = &class->buffer;
	char name[WEIR_NAME_BYTES];

	fprintf(out, "  %s = {", weir_sonic_class_name(s, priority, name));
	fprintf(out, "  # queue %u, priority group %u\n    priority   = %u;\n", class->queue,
		class->group, priority);
	if (class->dscps != 0)
		put_dscps(out, class->dscps, priority);
	fputs(class->lossless ? "    lossless   = true;\n" : "", out);
	fputs(class->strict ? "    strict     = true;\n" : "", out);
	fputs(class->unwatched ? "    watchdog   = false;\n" : "", out);
	fputs(class->pcp_remapped ? "    pcp_remapped = true;\n" : "", out);
	fputs(class->used && buffer->estimated ? "    estimated  = true;\n" : "", out);
	put_whole(out, "weight", class->weight);
	put_whole(out, "reserve", weir_sonic_reserve_bytes(buffer, s->headroom_pool_bytes > 0));
	put_whole(out, "limit", buffer->limit_bytes);
	if (buffer->alpha != 0)
		fprintf(out, "    alpha      = %.7g;\n", buffer->alpha);
	if (class->lossless) {
		put_whole(out, "headroom", buffer->xoff_bytes);
		put_whole(out, "xon", buffer->xon_bytes);
		if (buffer->xon_offset_bytes >= 0)
			fprintf(out, "    xon_offset = %.0f;\n", buffer->xon_offset_bytes);
	}
	if (class->kmax_bytes > 0)
		fprintf(out, "    ecn        = { kmin = %.0f; kmax = %.0f; pmax = \"%.0f%%\"; };\n",
			class->kmin_bytes, class->kmax_bytes, class->pmax_percent);
	if (class->trim.size_bytes != 0) {
		json_auto_t *trim = weir_sonic_trim_keys(s, class);

		fputs("    trim       = ", out);
		weir_import_put_value(out, trim);
		fputs(";\n", out);
	}
	fputs("  };\n", out);
}

static void put_classes(const struct weir_sonic *s, FILE *out)
{
	fputs("\nclasses = {\n", out);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (s->classes[p].used || s->classes[p].pcp_remapped)
			put_class(s, out, p);
	}
	fputs("};\n", out);
}

/* A port's reserves, and its headroom unless a pool holds that. */
static double set_aside_bytes(const struct weir_sonic *s, const struct weir_sonic_port *port)
{
	const bool pooled = s->headroom_pool_bytes > 0;
	double bytes = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const struct weir_sonic_class *class = weir_sonic_class_at(s, port, p);

		bytes += whole_cells(s, weir_sonic_reserve_bytes(&class->buffer, pooled));
		if (class->lossless && !pooled)
			bytes += whole_cells(s, class->buffer.xoff_bytes);
	}
	return bytes;
}

static void put_buffer(struct weir_sonic *s, FILE *out)
{
	double bytes = floor(s->shared_bytes / s->cell_bytes) * s->cell_bytes +
		       whole_cells(s, s->headroom_pool_bytes);

	for (unsigned int i = 0; i < s->port_count; i++)
		bytes += set_aside_bytes(s, &s->ports[i]);
	fprintf(out,
		"    # %.0f bytes are shared. The rest is the reserves and headroom of %u ports.\n",
		s->shared_bytes, s->port_count);
	fprintf(out, "    buffer   = { size = %.0f; cell = %u;", bytes, s->cell_bytes);
	if (s->headroom_pool_bytes > 0)
		fprintf(out, " headroom_pool = %.0f;", s->headroom_pool_bytes);
	fputs(" };\n", out);
}

static void put_watchdog(struct weir_sonic *s, FILE *out, const struct weir_sonic_qos *qos)
{
	double poll_ms = weir_sonic_number(s, "PFC_WD", "GLOBAL", "POLL_INTERVAL",
					   WEIR_SONIC_RANGE(1, 1e9, 0));

	if (qos->action == NULL) {
		fputs("    watchdog = { enabled = false; };\n", out);
		return;
	}
	if (poll_ms == 0) {
		poll_ms = fmin(qos->detect_ms, MAX_USUAL_POLL_MS);
		WEIR_SONIC_ASSUME(s, "the watchdog polls every %.0f ms", poll_ms);
	}
	fprintf(out,
		"    watchdog = { detect = \"%.0fms\"; restore = \"%.0fms\"; poll = \"%.0fms\"; "
		"action = \"%s\"; };\n",
		qos->detect_ms, qos->restore_ms, poll_ms, qos->action);
}

/* Adds `classes` to a port's keys, if any differs from the lab's. */
static void add_own_classes(struct weir_sonic *s, const struct weir_sonic_port *port, json_t *keys)
{
	json_auto_t *classes = json_object();
	char name[WEIR_NAME_BYTES];

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		json_auto_t *own = weir_sonic_own_class_keys(s, port, p);

		if (json_object_size(own) > 0)
			json_object_set_new(classes, weir_sonic_class_name(s, p, name),
					    json_incref(own));
	}
	if (json_object_size(classes) > 0)
		json_object_set(keys, "classes", classes);
}

/* Writes what differs from the defaults, which are the first wired port's. */
static void put_port(struct weir_sonic *s, FILE *out, const struct weir_sonic_port *port,
		     const json_t *defaults, int width)
{
	json_t *keys = json_object(), *value;
	const char *key;

	json_object_foreach(port->keys, key, value) {
		if (!json_equal(value, json_object_get(defaults, key)))
			json_object_set(keys, key, value);
	}
	if (port->qos.trusts_pcp)
		json_object_set_new(keys, "trust", json_string("pcp"));
	add_own_classes(s, port, keys);
	fprintf(out, "      %-*s = ", width, port->lab_name);
	weir_import_put_value(out, keys);
	fputs(";  ", out);
	weir_import_put_comment(out, "%s%s%g m%s%s%s", port->alias ?: "",
				port->alias != NULL ? ", " : "", port->cable_m,
				port->channel != NULL ? ", in " : "", port->channel ?: "",
				port->down ? ", down" : "");
	json_decref(keys);
}

static void put_lags(const struct weir_sonic *s, FILE *out)
{
	const char *name;
	json_t *lag;

	if (json_object_size(s->lags) == 0)
		return;
	fputs("    lags     = {\n", out);
	json_object_foreach(s->lags, name, lag) {
		fprintf(out, "      %s = ", name);
		weir_import_put_value(out, lag);
		fputs(";\n", out);
	}
	fputs("    };\n", out);
}

static void put_hosts(struct weir_sonic *s, FILE *out, const json_t *defaults)
{
	fputs("\nhosts = {\n", out);
	for (unsigned int i = 0; i < s->wired_count; i++) {
		const struct weir_sonic_port *port = s->wired[i];
		json_t *mtu = json_object_get(port->keys, "mtu");

		if (i > 0 && port->host == s->wired[i - 1]->host)
			continue;
		if (json_object_get(port->host, "mtu") == NULL &&
		    !json_equal(mtu, json_object_get(defaults, "mtu")))
			json_object_set(port->host, "mtu", mtu);
		fprintf(out, "  %s = ", port->host_name);
		weir_import_put_value(out, port->host);
		fputs(";\n", out);
	}
	fputs("};\n", out);
}

void weir_sonic_write(struct weir_sonic *s, FILE *out)
{
	const struct weir_sonic_port *first = s->wired[0];
	const char *name = weir_sonic_text(s, "DEVICE_METADATA", "localhost", "hostname");
	const char *model = weir_sonic_text(s, "DEVICE_METADATA", "localhost", "hwsku");
	json_auto_t *defaults = json_pack(
		"{s:O, s:O, s:O}", "speed", json_object_get(first->keys, "speed"), "delay",
		json_object_get(first->keys, "delay"), "mtu", json_object_get(first->keys, "mtu"));
	int width = 0;

	weir_import_put_comment(out, "The DSCP map and the watchdog are those of %s, on %s (%s).",
				first->name, name ?: "a switch with no name",
				model ?: "of an unknown model");
	fputs("format = 1;\n\ndefaults = ", out);
	weir_import_put_value(out, defaults);
	fputs(";\n", out);
	put_classes(s, out);
	fprintf(out,
		"\nswitches = {\n  " WEIR_SONIC_SWITCH " = {\n    external = true;\n"
		"    mode     = \"%s\";\n",
		s->routes ? "router" : "bridge");
	put_buffer(s, out);
	put_watchdog(s, out, &first->qos);
	fputs("    ports    = {\n", out);
	for (unsigned int i = 0; i < s->port_count; i++)
		width = (int)fmax(width, (double)strlen(s->ports[i].lab_name));
	for (unsigned int i = 0; i < s->port_count; i++)
		put_port(s, out, &s->ports[i], defaults, width);
	fputs("    };\n", out);
	put_lags(s, out);
	fputs("  };\n};\n", out);
	put_hosts(s, out, defaults);
}
