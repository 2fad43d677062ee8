/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports have hosts. */
#include <glib.h>
#include <string.h>

#include "base/nearest.h"
#include "base/units.h"
#include "import/sonic.h"
#include "reader/loader.h"

#define DEFAULT_HOSTS 4

static struct weir_sonic_port *find_linked(struct weir_sonic *s, const char *host, const char *link)
{
	static const char prefix[] = WEIR_SONIC_SWITCH ".";
	struct weir_nearest nearest = {.word = link};

	if (strncmp(link, prefix, strlen(prefix)) == 0)
		nearest.word = link += strlen(prefix);

	struct weir_sonic_port *found = weir_sonic_find_port(s, link);

	for (unsigned int i = 0; found == NULL && i < s->port_count; i++) {
		struct weir_sonic_port *port = &s->ports[i];

		if (strcmp(port->lab_name, link) == 0 ||
		    strcmp(port->alias ?: port->name, link) == 0)
			found = port;
		weir_nearest_offer(&nearest, port->name);
	}
	if (found == NULL)
		WEIR_SONIC_FAIL(s, "hosts.%s.link: the switch has no port \"%s\"%s%s", host, link,
				nearest.best != NULL ? "; the nearest is " : "",
				nearest.best ?: "");
	return found;
}

static void attach(struct weir_sonic *s, struct weir_sonic_port *port, const char *name)
{
	json_t *host = json_object_get(s->hosts, name);
	const char *speed = json_string_value(json_object_get(host, "speed"));
	struct weir_error err;
	uint64_t bps = 0;

	if (port->host != NULL) {
		WEIR_SONIC_FAIL(s, "%s and %s are both cabled to %s", port->host_name, name,
				port->name);
		return;
	}
	if (speed != NULL && weir_parse_rate(speed, &bps, &err) < 0)
		WEIR_SONIC_FAIL(s, "hosts.%s.speed: %.900s", name, err.text);
	if (bps != 0 && port->speed_mbps != 0 && port->speed_mbps != (double)bps / 1e6)
		WEIR_SONIC_WARN(s, "%s runs at the wiring's %s, not PORT's %gG", port->name, speed,
				port->speed_mbps / 1000);
	if (bps != 0)
		port->speed_mbps = (double)bps / 1e6;
	if (port->down)
		WEIR_SONIC_WARN(s, "%s is wired, but its admin_status is not up", port->name);
	port->host = host;
	port->host_name = json_object_iter_key(json_object_iter_at(s->hosts, name));
	s->wired[s->wired_count++] = port;
	json_object_set_new(host, "link", json_sprintf(WEIR_SONIC_SWITCH ".%s", port->lab_name));
}

/* Cables a host to every member of a port channel. Returns false if there is none of that name. */
static bool attach_to_channel(struct weir_sonic *s, const char *channel, const char *name)
{
	bool found = false;

	for (struct weir_sonic_port *port = s->ports; port < s->ports + s->port_count; port++) {
		if (port->channel != NULL && strcmp(port->channel, channel) == 0) {
			attach(s, port, name);
			found = true;
		}
	}
	return found;
}

static void read_wiring(struct weir_sonic *s, const struct weir_import_file *file)
{
	json_t *root = NULL, *value;
	const char *name;

	s->status = weir_spec_parse_settings(file->path, file->text, &root, s->err);
	if (s->status < 0)
		return;
	json_object_foreach(root, name, value) {
		if (strcmp(name, "hosts") != 0 &&
		    (strcmp(name, "format") != 0 || json_number_value(value) != 1))
			WEIR_SONIC_FAIL(s, "%s: a wiring has only `format = 1` and `hosts`", name);
	}
	s->hosts = json_incref(json_object_get(root, "hosts"));
	json_decref(root);
	json_object_foreach(s->hosts, name, value) {
		/* A copy, since attaching the host replaces its link. */
		g_autofree char *link = g_strdup(json_string_value(json_object_get(value, "link")));

		if (link != NULL && attach_to_channel(s, link, name))
			continue;

		struct weir_sonic_port *port = link != NULL ? find_linked(s, name, link) : NULL;

		if (port != NULL)
			attach(s, port, name);
		else
			WEIR_SONIC_FAIL(s, "hosts.%s needs a link, such as \"Ethernet0\"", name);
	}
	if (s->wired_count == 0)
		WEIR_SONIC_FAIL(s, "it needs `hosts`, as in hosts = { h0 = { link = \"Ethernet0\"; "
				   "device = \"0000:17:00.0\"; }; };");
	if (s->status < 0)
		weir_error_prefix(s->err, "%s", file->path);
}

static bool has_qos(const struct weir_sonic *s, const struct weir_sonic_port *port)
{
	const json_t *map = json_object_get(json_object_get(s->db, "PORT_QOS_MAP"), port->name);
	char key[WEIR_SONIC_KEY_BYTES];

	if (json_object_get(s->db, "PORT_QOS_MAP") != NULL)
		return json_string_length(json_object_get(map, "pfc_enable")) > 0;
	return json_object_get(json_object_get(s->db, "BUFFER_QUEUE"),
			       weir_sonic_key(port, 3, key)) != NULL;
}

static bool have_same_entry(const struct weir_sonic *s, const char *table,
			    const struct weir_sonic_port *a, const struct weir_sonic_port *b)
{
	const json_t *entries = json_object_get(s->db, table);
	const json_t *one = json_object_get(entries, a->name),
		     *other = json_object_get(entries, b->name);

	return one == other || json_equal(one, other);
}

static bool is_alike(const struct weir_sonic *s, const struct weir_sonic_port *a,
		     const struct weir_sonic_port *b)
{
	return a->speed_mbps == b->speed_mbps && a->cable_m == b->cable_m && a->down == b->down &&
	       a->mtu_bytes == b->mtu_bytes && a->vlan == b->vlan &&
	       (a->channel == NULL) == (b->channel == NULL) && has_qos(s, a) == has_qos(s, b) &&
	       have_same_entry(s, "PORT_QOS_MAP", a, b) && have_same_entry(s, "PFC_WD", a, b);
}

/* Ports with PFC are best, then those that are up, then those that are like many, or the first. */
static struct weir_sonic_port *choose_port(struct weir_sonic *s)
{
	struct weir_sonic_port *best = NULL, *end = s->ports + s->port_count;
	unsigned int best_score = 0;

	for (struct weir_sonic_port *port = s->ports; port < end; port++) {
		/* It would have the same score. */
		if (best != NULL && is_alike(s, port, best))
			continue;

		unsigned int score =
			(4 * has_qos(s, port) + 2 * !port->down) * WEIR_MAX_SWITCH_PORTS;

		for (const struct weir_sonic_port *other = s->ports; other < end; other++)
			score += is_alike(s, port, other);
		if (port->host == NULL && score > best_score &&
		    !weir_sonic_is_channel_wired(s, port->channel)) {
			best = port;
			best_score = score;
		}
	}
	return best;
}

static void wire_by_default(struct weir_sonic *s)
{
	static const char *const spares[DEFAULT_HOSTS] = {"spare0", "spare1", "spare2", "spare3"};
	static const char *const names[DEFAULT_HOSTS] = {"h0", "h1", "h2", "h3"};
	json_t *chosen = json_object();

	s->hosts = json_object();
	for (unsigned int i = 0; i < DEFAULT_HOSTS && s->status == 0; i++) {
		struct weir_sonic_port *port = choose_port(s);

		if (port == NULL) {
			WEIR_SONIC_ASSUME(s, "spare ports, since the files have too few");
			port = weir_sonic_add_port(s, spares[i]);
		}
		json_object_set_new(s->hosts, names[i], json_object());
		if (port != NULL && s->status == 0) {
			attach(s, port, names[i]);
			json_object_set_new(chosen, port->name, json_null());
		}
	}
	weir_sonic_note_names(s, chosen,
			      WEIR_ASSUMED "without --wiring, hosts with no device, for --sim, on");
}

void weir_sonic_wire(struct weir_sonic *s, const struct weir_import_file *wiring)
{
	if (wiring != NULL)
		read_wiring(s, wiring);
	else
		wire_by_default(s);
}
