/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the switch bridges or routes between the wired ports, and the addresses that follow. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "import/sonic.h"
#include "spec/prefix.h"

/* An interface's first address of each IP version. `carried` gets the keys that were taken. */
static json_t *addresses_of(struct weir_sonic *s, const char *table, const char *interface,
			    json_t *carried)
{
	const size_t length = strlen(interface);
	json_t *list = json_array(), *unused;
	const char *key;

	WEIR_FOR_EACH_VERSION(version) {
		json_object_foreach(weir_sonic_table(s, table), key, unused) {
			char text[WEIR_PREFIX_TEXT_BYTES];
			struct weir_prefix prefix;

			if (strncmp(key, interface, length) != 0 || key[length] != '|' ||
			    !weir_prefix_parse(key + length + 1, &prefix) ||
			    prefix.ip.version != version || json_object_get(carried, key) != NULL ||
			    prefix.bits == (version == 4 ? 32 : 128) ||
			    strncasecmp(key + length + 1, "fe80:", 5) == 0 ||
			    weir_sonic_is(s, table, key, "secondary", "true"))
				continue;
			weir_sonic_text(s, table, key, "family");
			json_object_set_new(carried, key, json_null());
			json_array_append_new(list, json_string(weir_prefix_format(&prefix, text)));
			break;
		}
	}
	return list;
}

/* The VLAN in which a port's host sends: that of its own tag, or the port's first. Or 0. */
static unsigned int vlan_of(const struct weir_sonic_port *port)
{
	const double tag = json_number_value(json_object_get(port->host, "vlan"));
	const bool *first = memchr(port->tagged, true, sizeof(port->tagged));

	if (tag >= 1 && tag < WEIR_VLANS)
		return (unsigned int)tag;
	return port->vlan ?: first != NULL ? (unsigned int)(first - port->tagged) : 0;
}

static bool is_shared(const struct weir_sonic *s, unsigned int vlan)
{
	for (unsigned int i = 0; i < s->wired_count; i++) {
		const struct weir_sonic_port *port = s->wired[i];

		if (vlan != vlan_of(port) &&
		    (!port->tagged[vlan] || json_object_get(port->host, "vlan") != NULL))
			return false;
	}
	return true;
}

/* A VLAN that every wired port is in, or 0. */
static unsigned int find_shared_vlan(const struct weir_sonic *s)
{
	if (is_shared(s, vlan_of(s->wired[0])))
		return vlan_of(s->wired[0]);
	for (unsigned int vlan = 1; vlan < WEIR_VLANS; vlan++) {
		if (is_shared(s, vlan))
			return vlan;
	}
	return 0;
}

static uint64_t endpoints_of(const json_t *host)
{
	const json_t *value = json_object_get(host, "endpoints");
	const double count = json_is_string(value) ? strtod(json_string_value(value), NULL)
						   : json_number_value(value);

	return (uint64_t)fmin(fmax(count, 1), UINT32_MAX);
}

/* The first `count` addresses in a row, from `next` on, of which no host has any. */
static unsigned __int128 first_free(const struct weir_sonic *s, unsigned __int128 next,
				    uint64_t count)
{
	for (unsigned int i = 0; i < s->wired_count;) {
		const json_t *host = s->wired[i++]->host;
		const char *text = json_string_value(json_object_get(host, "ip"));
		struct weir_prefix given;

		if (text == NULL || !weir_prefix_parse(text, &given))
			continue;

		const unsigned __int128 first = weir_ip_number(&given.ip);

		if (first < next + count && next < first + endpoints_of(host)) {
			next = first + endpoints_of(host);
			i = 0;
		}
	}
	return next;
}

/* The hosts take the addresses that follow the switch's, or the subnet's first. */
static void number_hosts(struct weir_sonic *s, const char *own)
{
	char text[WEIR_PREFIX_TEXT_BYTES];
	struct weir_prefix prefix;
	uint64_t needed = 0;

	for (unsigned int i = 0; i < s->wired_count; i++)
		needed += endpoints_of(s->wired[i]->host);
	if (!weir_prefix_parse(own, &prefix) || needed > UINT32_MAX)
		return;

	const struct weir_prefix subnet = weir_prefix_subnet(prefix);
	const unsigned __int128 taken = weir_ip_number(&prefix.ip);
	unsigned __int128 next = taken + 1;

	if (taken + needed >= weir_prefix_last(&prefix))
		next = weir_ip_number(&subnet.ip) + 1;
	if (next <= taken && next + needed > taken)
		WEIR_SONIC_FAIL(s, "the subnet of %s has no room for the hosts", own);
	for (unsigned int i = 0; i < s->wired_count; i++) {
		json_t *host = s->wired[i]->host;

		if (json_object_get(host, "ip") != NULL)
			continue;
		next = first_free(s, next, endpoints_of(host));
		prefix.ip = weir_ip_from_number(next, prefix.ip.version);
		next += endpoints_of(host);
		json_object_set_new(host, "ip", json_string(weir_prefix_format(&prefix, text)));
		WEIR_SONIC_ASSUME(s, "the hosts' addresses, beside the switch's %s, are free", own);
	}
}

static void plan_bridge(struct weir_sonic *s, unsigned int vlan)
{
	json_auto_t *carried = json_object();
	char name[WEIR_NAME_BYTES];

	snprintf(name, sizeof(name), "Vlan%u", vlan);

	json_auto_t *addresses = addresses_of(s, "VLAN_INTERFACE", name, carried);

	for (struct weir_sonic_port *port = s->ports; port < s->ports + s->port_count; port++) {
		json_auto_t *trunk = json_array();

		for (unsigned int id = 1; id < WEIR_VLANS; id++) {
			if (port->tagged[id])
				json_array_append_new(trunk, json_integer(id));
		}
		if (port->vlan != 0)
			json_object_set_new(port->keys, "vlan", json_integer(port->vlan));
		if (json_array_size(trunk) > 0)
			json_object_set(port->keys, "trunk", trunk);
		if (port->host != NULL && port->tagged[vlan])
			json_object_set_new(port->host, "vlan", json_integer(vlan));
	}
	number_hosts(s, json_string_value(json_array_get(addresses, 0)));
}

/* Returns whether the port got an address. `owners` has the interfaces that a port already took. */
static bool plan_router_port(struct weir_sonic *s, struct weir_sonic_port *port, json_t *owners,
			     json_t *carried)
{
	const unsigned int vlan = vlan_of(port);
	const char *table = port->channel != NULL ? "PORTCHANNEL_INTERFACE" : "INTERFACE";
	char name[WEIR_NAME_BYTES];

	snprintf(name, sizeof(name), "%s", port->channel ?: port->name);
	if (vlan != 0) {
		table = "VLAN_INTERFACE";
		snprintf(name, sizeof(name), "Vlan%u", vlan);
	}
	if (port->tagged[vlan] && port->host != NULL)
		json_object_set_new(port->keys, "vlan", json_integer(vlan));
	if (json_object_get(owners, name) != NULL || (vlan != 0 && port->host == NULL))
		return false;
	json_object_set_new(owners, name, json_null());

	json_t *addresses = addresses_of(s, table, name, carried);
	const size_t count = json_array_size(addresses);

	if (count > 0)
		json_object_set_new(
			port->keys, "ip",
			json_incref(count > 1 ? addresses : json_array_get(addresses, 0)));
	json_decref(addresses);
	return count > 0;
}

static void note_addresses(struct weir_sonic *s, const json_t *carried)
{
	static const char *const tables[] = {"INTERFACE", "PORTCHANNEL_INTERFACE",
					     "VLAN_INTERFACE"};
	json_t *left = json_object(), *unused;
	const char *key;

	for (size_t i = 0; i < WEIR_DIM(tables); i++) {
		json_object_foreach(weir_sonic_table(s, tables[i]), key, unused) {
			if (strchr(key, '|') != NULL && json_object_get(carried, key) == NULL)
				json_object_set_new(left, key, json_null());
		}
	}
	weir_sonic_note_names(s, left, WEIR_LEFT_OUT "%s",
			      s->routes ? "addresses that no port of the router has"
					: "the switch's own addresses, since it bridges");
}

void weir_sonic_plan_forwarding(struct weir_sonic *s)
{
	const unsigned int vlan = find_shared_vlan(s);
	json_auto_t *owners = json_object(), *carried = json_object(), *made_up = json_object();
	bool in_vlan = false;

	for (unsigned int i = 0; i < s->wired_count && vlan == 0; i++) {
		if (i > 0 && s->wired[i]->host == s->wired[i - 1]->host)
			continue;
		if (!plan_router_port(s, s->wired[i], owners, carried))
			json_object_set_new(made_up, s->wired[i]->name, json_null());
		in_vlan |= vlan_of(s->wired[i]) != 0;
	}
	s->routes = in_vlan || json_object_size(carried) > 0;
	if (s->routes) {
		for (struct weir_sonic_port *port = s->ports; port < s->ports + s->port_count;
		     port++) {
			if (port->host == NULL)
				plan_router_port(s, port, owners, carried);
			if (vlan_of(port) != 0)
				WEIR_SONIC_LEAVE_OUT(
					s,
					"bridging within VLANs, since the wired ports share none");
		}
		weir_sonic_note_names(s, json_incref(made_up),
				      WEIR_WARNING
				      "a router's port needs a subnet of its own, so one "
				      "is made up, which the real switch lacks, for");
	} else {
		if (vlan == 0)
			WEIR_SONIC_ASSUME(s, "the switch bridges the wired ports, which have no "
					     "VLAN or address");
		plan_bridge(s, vlan);
	}
	note_addresses(s, carried);
}
