/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports, with their cables, port channels and VLANs. */
#include <ctype.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"
#include "wire/ether.h"

#define DEFAULT_SPEED_MBPS 100000
#define DEFAULT_CABLE_M 5
#define DEFAULT_MTU_BYTES 9100
#define MAX_CABLE_M 1e6
#define NS_PER_M 5

struct weir_sonic_port *weir_sonic_find_port(struct weir_sonic *s, const char *name)
{
	for (unsigned int i = 0; i < s->port_count; i++) {
		if (strcmp(s->ports[i].name, name) == 0)
			return &s->ports[i];
	}
	return NULL;
}

bool weir_sonic_is_lab_name(const struct weir_sonic *s, const char *lab_name)
{
	for (unsigned int i = 0; i < s->port_count; i++) {
		if (strcmp(s->ports[i].lab_name, lab_name) == 0)
			return true;
	}
	return false;
}

struct weir_sonic_port *weir_sonic_add_port(struct weir_sonic *s, const char *name)
{
	if (s->port_count == WEIR_MAX_SWITCH_PORTS || strlen(name) >= WEIR_NAME_BYTES) {
		WEIR_SONIC_FAIL(s, "a switch has at most %d ports, with names of at most %d bytes",
				WEIR_MAX_SWITCH_PORTS, WEIR_NAME_BYTES - 1);
		return NULL;
	}

	struct weir_sonic_port *port = &s->ports[s->port_count];

	*port = (struct weir_sonic_port){.name = name, .cable_m = -1, .keys = json_object()};
	snprintf(port->lab_name, sizeof(port->lab_name), "%s%s",
		 isalpha((unsigned char)name[0]) ? "" : "p", name);
	for (char *at = port->lab_name; *at != '\0'; at++) {
		if (!isalnum((unsigned char)*at) && *at != '-')
			*at = '_';
	}
	for (unsigned int i = s->port_count; weir_sonic_is_lab_name(s, port->lab_name); i++)
		snprintf(port->lab_name, sizeof(port->lab_name), "port%u", i);
	if (strcmp(name, port->lab_name) != 0)
		WEIR_SONIC_ASSUME(s, "the port \"%s\" is %s in the lab", name, port->lab_name);
	s->port_count++;
	return port;
}

/* Adds the port that `key` names to `unknown`, unless it is known. Fragments have no PORT table. */
static void add_if_unknown(struct weir_sonic *s, const char *key, json_t *unknown)
{
	g_autofree char *name = g_strndup(key, strcspn(key, "|"));

	if (strcasecmp(name, "global") != 0 && weir_sonic_find_port(s, name) == NULL)
		json_object_set_new(unknown, name, json_object());
}

static json_t *find_unknown_ports(struct weir_sonic *s)
{
	static const char *const tables[] = {"PORT_QOS_MAP", "QUEUE",  "BUFFER_PG",
					     "BUFFER_QUEUE", "PFC_WD", "INTERFACE"};
	json_t *unknown = json_object(), *entry, *unused;
	const char *key, *field;

	for (size_t i = 0; i < WEIR_DIM(tables); i++) {
		json_object_foreach(json_object_get(s->db, tables[i]), key, entry)
			add_if_unknown(s, key, unknown);
	}
	json_object_foreach(json_object_get(s->db, "CABLE_LENGTH"), key, entry) {
		json_object_foreach(entry, field, unused)
			add_if_unknown(s, field, unknown);
	}
	return unknown;
}

static void read_port(struct weir_sonic *s, struct weir_sonic_port *port)
{
	const char *name = port->name, *lanes = weir_sonic_text(s, "PORT", name, "lanes");
	const char *speed = weir_sonic_text(s, "PORT", name, "speed");

	port->alias = weir_sonic_text(s, "PORT", name, "alias");
	if (speed != NULL)
		port->speed_mbps = weir_sonic_number(s, "PORT", name, "speed",
						     WEIR_SONIC_RANGE(1, 3200000, 0));
	port->mtu_bytes = weir_sonic_number(s, "PORT", name, "mtu", WEIR_SONIC_RANGE(68, 65535, 0));
	/* SONiC leaves a port down unless it is told otherwise. */
	port->down = speed != NULL && !weir_sonic_is(s, "PORT", name, "admin_status", "up");
	for (; lanes != NULL; lanes = strchr(lanes + 1, ',')) {
		port->lanes++;
		if (*lanes == '\0')
			break;
	}
	if (weir_sonic_is(s, "PORT", name, "pfc_asym", "on"))
		WEIR_SONIC_LEAVE_OUT(
			s, "asymmetric PFC: ports obey pauses only for lossless priorities");
}

static void read_cables(struct weir_sonic *s)
{
	const char *key, *name;
	json_t *entry, *unused;

	json_object_foreach(weir_sonic_table(s, "CABLE_LENGTH"), key, entry) {
		json_object_foreach(entry, name, unused) {
			struct weir_sonic_port *port = weir_sonic_find_port(s, name);
			const char *text = weir_sonic_text(s, "CABLE_LENGTH", key, name);
			char *end;
			const double metres = strtod(text, &end);

			if (port == NULL || strcasecmp(text, "None") == 0)
				continue;
			end += strspn(end, " ");
			if (!isdigit((unsigned char)text[0]) || metres > MAX_CABLE_M ||
			    (*end != '\0' && strcasecmp(end, "m") != 0))
				WEIR_SONIC_FAIL(s, "CABLE_LENGTH|%s: %s is \"%s\", and not like 5m",
						key, name, text);
			else
				port->cable_m = metres;
		}
	}
}

static void join_channel(struct weir_sonic *s, const char *channel, const char *member)
{
	struct weir_sonic_port *port = weir_sonic_find_port(s, member);

	if (port == NULL) {
		WEIR_SONIC_LEAVE_OUT(s, "%s's member %s, which is not a port", channel, member);
		return;
	}
	port->channel = channel;
	port->mtu_bytes = weir_sonic_number(s, "PORTCHANNEL", channel, "mtu",
					    WEIR_SONIC_RANGE(68, 65535, port->mtu_bytes));
	port->down |= weir_sonic_is(s, "PORTCHANNEL", channel, "admin_status", "down");
}

static void join_vlan(struct weir_sonic *s, const char *vlan, const char *member)
{
	char key[3 * WEIR_NAME_BYTES];
	double id = 0;
	bool found = false;

	if (strncasecmp(vlan, "Vlan", 4) != 0 || !weir_import_number(vlan + 4, &id) || id < 1 ||
	    id > WEIR_VLANS - 2) {
		WEIR_SONIC_FAIL(s, "\"%s\" is not a VLAN from Vlan1 to Vlan%d", vlan,
				WEIR_VLANS - 2);
		return;
	}
	weir_sonic_text(s, "VLAN", vlan, "vlanid");
	snprintf(key, sizeof(key), "%s|%s", vlan, member);

	const bool tagged = weir_sonic_is(s, "VLAN_MEMBER", key, "tagging_mode", "tagged");

	if (weir_sonic_is(s, "VLAN_MEMBER", key, "tagging_mode", "priority_tagged"))
		WEIR_SONIC_ASSUME(s, "priority-tagged members of a VLAN are untagged");
	for (struct weir_sonic_port *port = s->ports; port < s->ports + s->port_count; port++) {
		if (strcmp(port->channel ?: port->name, member) != 0)
			continue;
		found = true;
		if (tagged)
			port->tagged[(int)id] = true;
		else
			port->vlan = (unsigned int)id;
	}
	if (!found)
		WEIR_SONIC_LEAVE_OUT(s, "%s's member %s, which is not a port", vlan, member);
}

/* Members have a table of their own, and in older files are a field of their group. */
static void read_members(struct weir_sonic *s, const char *table, const char *member_table,
			 void (*join)(struct weir_sonic *, const char *, const char *))
{
	json_t *groups = weir_sonic_table(s, table), *unused;
	const char *key;

	json_object_foreach(groups, key, unused) {
		g_autofree char *list = g_strdup(weir_sonic_text(s, table, key, "members") ?: "");

		for (char *rest = list, *one; (one = strsep(&rest, ",")) != NULL;) {
			if (*one != '\0')
				join(s, key, one);
		}
	}
	json_object_foreach(weir_sonic_table(s, member_table), key, unused) {
		const size_t length = strcspn(key, "|");
		char name[WEIR_NAME_BYTES];

		snprintf(name, sizeof(name), "%.*s", (int)length, key);

		/* The name must outlive this loop. */
		const char *group = json_object_iter_key(json_object_iter_at(groups, name));

		if (group != NULL && key[length] == '|')
			join(s, group, key + length + 1);
		else
			WEIR_SONIC_LEAVE_OUT(s, "%s|%s, of a group that %s lacks", member_table,
					     key, table);
	}
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct weir_sonic_port *)a)->name,
			  ((const struct weir_sonic_port *)b)->name);
}

void weir_sonic_read_ports(struct weir_sonic *s)
{
	json_t *table = weir_sonic_table(s, "PORT"), *unused;
	const char *name;

	if (table == NULL) {
		table = find_unknown_ports(s);
		json_object_set_new(s->db, "PORT", table);
	}
	json_object_foreach(table, name, unused) {
		struct weir_sonic_port *port = weir_sonic_add_port(s, name);

		if (port == NULL)
			return;
		read_port(s, port);
	}
	qsort(s->ports, s->port_count, sizeof(*s->ports), by_name);
	weir_sonic_note_names(s, find_unknown_ports(s),
			      WEIR_LEFT_OUT "settings of ports that PORT lacks");
	read_cables(s);
	read_members(s, "PORTCHANNEL", "PORTCHANNEL_MEMBER", join_channel);
	read_members(s, "VLAN", "VLAN_MEMBER", join_vlan);
}

static void settle_port(struct weir_sonic *s, struct weir_sonic_port *port)
{
	if (port->speed_mbps == 0) {
		port->speed_mbps = DEFAULT_SPEED_MBPS;
		WEIR_SONIC_ASSUME(s, "100G for ports without a speed");
	}
	if (port->cable_m < 0) {
		port->cable_m = DEFAULT_CABLE_M;
		WEIR_SONIC_ASSUME(s, "%d m for ports without a CABLE_LENGTH", DEFAULT_CABLE_M);
	}
	if (port->mtu_bytes == 0) {
		port->mtu_bytes = DEFAULT_MTU_BYTES;
		WEIR_SONIC_ASSUME(s, "SONiC's MTU of %d for ports without one", DEFAULT_MTU_BYTES);
	}
	if (port->mtu_bytes > WEIR_MAX_MTU_BYTES)
		WEIR_SONIC_LEAVE_OUT(s, "an MTU of %.0f: weir's largest is %d", port->mtu_bytes,
				     WEIR_MAX_MTU_BYTES);

	json_t *mtu =
		json_integer(port->mtu_bytes > WEIR_MAX_MTU_BYTES ? WEIR_MAX_MTU_BYTES
								  : (json_int_t)port->mtu_bytes);

	json_object_set_new(port->keys, "speed", json_sprintf("%gG", port->speed_mbps / 1000));
	json_object_set_new(port->keys, "delay",
			    json_incref(json_object_get(port->host, "delay"))
				    ?: json_sprintf("%.10gns", port->cable_m * NS_PER_M));
	json_object_set_new(port->keys, "mtu", mtu);
}

void weir_sonic_settle_ports(struct weir_sonic *s)
{
	for (unsigned int i = 0; i < s->port_count; i++)
		settle_port(s, &s->ports[i]);
}
