/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/wiring.h"

#include <glib.h>

#include "reader/lab_reader.h"

/* These lists name what stays, so a key that switches gain later is left out too. */
static const char *const lab_keys[] = {"format", "fabric", "defaults", "switches",
				       "hosts",	 "tester", NULL};
static const char *const wiring_keys[] = {"ports", "link",     "device",      "speed", "delay",
					  "mode",  "external", "vlan",	      "trunk", "mac",
					  "ip",	   "routes",   "auto_routes", "nic",   NULL};

static void keep_only(json_t *group, const char *const *keys)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(group, next, key, value) {
		if (!g_strv_contains(keys, key))
			json_object_del(group, key);
	}
}

static void strip_switches(json_t *switches)
{
	const char *name, *port_name;
	json_t *node, *port;

	json_object_foreach(switches, name, node) {
		keep_only(node, wiring_keys);
		json_object_foreach(json_object_get(node, "ports"), port_name, port)
			keep_only(port, wiring_keys);
	}
}

/* A default such as `mtu` is for switches and hosts alike. Returns a new group of those that hosts
 * take. */
static json_t *take_host_defaults(json_t *defaults)
{
	json_t *taken = json_object(), *value;
	const char *key;
	void *next;

	json_object_foreach_safe(defaults, next, key, value) {
		if (g_strv_contains(wiring_keys, key) ||
		    weir_keys_find(WEIR_TABLES(weir_host_keys), key) != NULL)
			continue;
		if (weir_keys_find(weir_host_tables, key) != NULL)
			json_object_set(taken, key, value);
		json_object_del(defaults, key);
	}
	return taken;
}

/* A host that faces a port which trusts PCP sends a priority tag without being told to. */
static void keep_priority_tags(const struct weir_lab *lab, json_t *hosts)
{
	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++) {
		if (node->kind != WEIR_NODE_HOST || lab->ports[node->first_port].vlan != 0)
			continue;

		json_auto_t *tagged = json_pack("{s:{s:i}}", node->name, "vlan", 0);

		json_object_update_recursive(hosts, tagged);
	}
}

json_t *weir_spec_wiring(const struct weir_spec *spec)
{
	json_t *settings = json_deep_copy(spec->lab_settings), *hosts = json_object(), *host;
	json_auto_t *of_all = take_host_defaults(json_object_get(settings, "defaults"));
	const char *name;

	keep_only(settings, lab_keys);
	strip_switches(json_object_get(settings, "switches"));
	/* The first wildcard yields to every other name, as a default does. */
	if (json_object_size(of_all) > 0)
		json_object_set(hosts, "*", of_all);
	json_object_update_recursive(hosts, json_object_get(settings, "hosts"));
	json_object_foreach(hosts, name, host) {
		json_object_del(host, "classes");
		json_object_del(host, "dcbx");
	}
	keep_priority_tags(&spec->lab, hosts);
	json_object_set_new(settings, "hosts", hosts);
	return settings;
}
