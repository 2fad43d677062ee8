/* SPDX-License-Identifier: BSD-3-Clause */
/* A SONiC configuration as a lab: the steps, in order. */
#include "import/sonic.h"

#include <glib.h>
#include <string.h>

#include "base/macros.h"
#include "reader/loader.h"
#include "spec/spec.h"
#include "text/escape.h"
#include "text/json_text.h"

static void add_file(struct weir_sonic *s, const struct weir_import_file *file)
{
	const char first = file->text[strspn(file->text, " \t\n")];

	if (first == '{' || first == '[' || strcasestr(file->path, ".json") != NULL)
		weir_sonic_add_json(s, file->text);
	else
		weir_sonic_add_lookup(s, file);
	if (s->status < 0)
		weir_error_prefix(s->err, "%s", file->path);
}

static void check_tables(struct weir_sonic *s)
{
	static const char *const telling[] = {"PORT",	   "PORT_QOS_MAP",   "BUFFER_POOL",
					      "BUFFER_PG", "DSCP_TO_TC_MAP", "CABLE_LENGTH",
					      "QUEUE",	   "BUFFER_QUEUE",   "PFC_WD"};

	for (size_t i = 0; i < WEIR_DIM(telling); i++) {
		if (json_object_get(s->db, telling[i]) != NULL)
			return;
	}
	if (json_object_size(s->lookup) == 0)
		WEIR_SONIC_FAIL(s,
				"the files hold no table of ports, QoS or buffers, such as PORT; "
				"for a switch with several chips, give one chip's config_db");
}

static void note_idle_ports(struct weir_sonic *s)
{
	json_t *names = json_object();

	for (const struct weir_sonic_port *port = s->ports; port < s->ports + s->port_count;
	     port++) {
		if (port->host == NULL &&
		    weir_sonic_qos_differences(&s->wired[0]->qos, &port->qos) != 0)
			json_object_set_new(names, port->name, json_null());
	}
	weir_sonic_note_names(s, names, WEIR_LEFT_OUT "the QoS of idle ports that differ from %s",
			      s->wired[0]->name);
}

/* A lab has one DSCP map, and a switch one watchdog. */
static unsigned int conflicts(const struct weir_sonic_port *a, const struct weir_sonic_port *b)
{
	return weir_sonic_qos_differences(&a->qos, &b->qos) &
	       (1U << WEIR_SONIC_MAP | 1U << WEIR_SONIC_WATCHDOG);
}

/* The wired ports in sets that agree, as "(a, b), (c)". The caller frees it. */
static char *agreeing_sets(const struct weir_sonic *s)
{
	bool listed[WEIR_MAX_SWITCH_PORTS] = {false};
	GString *text = g_string_new("");

	for (unsigned int first = 0; first < s->wired_count; first++) {
		if (listed[first])
			continue;
		g_string_append_printf(text, "%s(%s", first > 0 ? ", " : "", s->wired[first]->name);
		for (unsigned int i = first + 1; i < s->wired_count; i++) {
			if (conflicts(s->wired[first], s->wired[i]) != 0)
				continue;
			listed[i] = true;
			g_string_append_printf(text, ", %s", s->wired[i]->name);
		}
		g_string_append_c(text, ')');
	}
	return g_string_free(text, false);
}

/* Ports that differ would be tested against the first one's settings, and fail wrongly. */
static void refuse_conflicts(struct weir_sonic *s)
{
	static const char *const names[] = {
		[1U << WEIR_SONIC_MAP] = "DSCP map",
		[1U << WEIR_SONIC_WATCHDOG] = "watchdog",
		[1U << WEIR_SONIC_MAP | 1U << WEIR_SONIC_WATCHDOG] = "DSCP map and watchdog",
	};
	unsigned int found = 0;

	for (unsigned int i = 1; i < s->wired_count; i++)
		found |= conflicts(s->wired[0], s->wired[i]);
	if (found == 0)
		return;

	g_autofree char *sets = agreeing_sets(s);

	WEIR_SONIC_FAIL(s,
			"the wired ports differ in their %s, and a lab has only one. Import each "
			"set that agrees by itself, with a --wiring of only its ports: %s",
			names[found], sets);
}

/* Without a wiring no real port is tested, so conflicts are only noted. */
static void note_conflicts(struct weir_sonic *s)
{
	json_t *names = json_object();

	for (unsigned int i = 1; i < s->wired_count; i++) {
		if (conflicts(s->wired[0], s->wired[i]) != 0)
			json_object_set_new(names, s->wired[i]->name, json_null());
	}
	weir_sonic_note_names(
		s, names,
		WEIR_ASSUMED
		"for --sim, the DSCP map and watchdog of %s, in place of their own, on",
		s->wired[0]->name);
}

static bool has_pfc(const struct weir_sonic_port *port)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (port->qos.classes[p].lossless)
			return true;
	}
	return false;
}

/* A port without PFC has nothing to watch, so it takes the watchdog of the first that has. */
static void share_watchdog(struct weir_sonic *s)
{
	unsigned int first = 0;

	while (first < s->wired_count && !has_pfc(s->wired[first]))
		first++;
	for (unsigned int i = 0; first < s->wired_count && i < s->wired_count; i++) {
		const struct weir_sonic_qos *watched = &s->wired[first]->qos;
		struct weir_sonic_qos *qos = &s->wired[i]->qos;

		if (has_pfc(s->wired[i]))
			continue;
		qos->action = watched->action;
		qos->detect_ms = watched->detect_ms;
		qos->restore_ms = watched->restore_ms;
	}
}

static void read_classes(struct weir_sonic *s)
{
	for (unsigned int i = 0; i < s->port_count; i++) {
		s->quiet = s->ports[i].host == NULL;
		weir_sonic_read_qos(s, &s->ports[i]);
	}
	s->quiet = false;
	share_watchdog(s);
	if (s->has_wiring)
		refuse_conflicts(s);
	else
		note_conflicts(s);
	note_idle_ports(s);
}

static void write_lab(struct weir_sonic *s, const struct weir_import_file *files,
		      unsigned int count)
{
	size_t length;
	FILE *out = open_memstream(&s->import->text, &length);

	if (out != NULL) {
		fputs("# Made by `weir import sonic` from:\n", out);
		for (unsigned int i = 0; i < count; i++)
			weir_import_put_comment(out, "  %s", basename(files[i].path));
		weir_sonic_write(s, out);
		s->import->text = weir_text_close(out, &s->import->text);
	}
	weir_sonic_note_unread(s);
	if (s->import->text == NULL)
		WEIR_SONIC_FAIL(s, "out of memory");
}

/* Loads the new lab, to catch bad keys in the wiring. The user has not seen its line numbers. */
static void check_lab(struct weir_sonic *s, const struct weir_import_file *wiring)
{
	const struct weir_spec_source source = {.lab_path = "", .lab_text = s->import->text};
	struct weir_error refusal;
	struct weir_spec spec;

	if (weir_spec_load(&spec, &source, &refusal) == 0) {
		weir_spec_free(&spec);
		return;
	}

	const char *cause = refusal.text + strspn(refusal.text, ":0123456789 ");
	const bool of_host = wiring != NULL && strncmp(cause, "hosts.", strlen("hosts.")) == 0;

	WEIR_SONIC_FAIL(s, "%s: %s", of_host ? wiring->path : "the lab would not be valid", cause);
}

int weir_import_sonic(struct weir_import *import, const struct weir_import_file *files,
		      unsigned int count, const struct weir_import_file *wiring,
		      struct weir_error *err)
{
	static void (*const once_wired[])(struct weir_sonic *) = {
		weir_sonic_settle_ports,
		weir_sonic_plan_forwarding,
		weir_sonic_plan_lags,
		weir_sonic_read_chip,
		read_classes,
		weir_sonic_plan_buffer,
		weir_sonic_choose_classes,
	};
	struct weir_sonic s = {
		.import = import,
		.db = json_object(),
		.read = json_object(),
		.lookup = json_object(),
		.lags = json_object(),
		.ports = g_new0(struct weir_sonic_port, WEIR_MAX_SWITCH_PORTS),
		.has_wiring = wiring != NULL,
		.err = err,
	};

	*import = (struct weir_import){.notes = json_object()};
	for (unsigned int i = 0; i < count && s.status == 0; i++)
		add_file(&s, &files[i]);
	check_tables(&s);
	if (s.status == 0)
		weir_sonic_read_ports(&s);
	if (s.status == 0)
		weir_sonic_wire(&s, wiring);
	for (size_t i = 0; i < WEIR_DIM(once_wired) && s.status == 0; i++)
		once_wired[i](&s);
	if (s.status == 0)
		write_lab(&s, files, count);
	if (s.status == 0)
		check_lab(&s, wiring);
	if (s.status < 0)
		weir_text_escape_in_place(err->text, sizeof(err->text));
	for (unsigned int i = 0; i < s.port_count; i++)
		json_decref(s.ports[i].keys);
	g_free(s.ports);
	json_decref(s.hosts);
	json_decref(s.lags);
	json_decref(s.lookup);
	json_decref(s.read);
	json_decref(s.db);
	return s.status;
}
