/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's top level, and the order in which its sections are read. */
#include <stdlib.h>

#include "config/wildcards.h"
#include "reader/fabric.h"
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "spec/lag.h"

static const struct weir_key trunk_key[] = {{.name = "trunk"}, {0}};
static const struct weir_key *const default_tables[] = {
	weir_port_keys,	  weir_host_port_keys, trunk_key, weir_node_keys,
	weir_switch_keys, weir_host_keys,      NULL,
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_tester_spec, field)
static const struct weir_key tester_keys[] = {
	{KEY("ring_slots", INTEGER, ring_slots), .preset = "256", .min = 32, .max = 16384,
	 .power_of_two = true},
	{KEY("catch_up", TIME, catch_up_ps), .preset = "20us", .max = WEIR_S},
	{KEY("memory", SIZE, memory_bytes), .preset = "2GiB", .min = 1 << 20,
	 .max = INT64_C(1) << 40},
	{KEY("neighbour_timeout", TIME, neighbour_timeout_ps), .preset = "5s", .min = WEIR_MS,
	 .max = 600 * WEIR_S},
	{0},
};

const struct weir_key weir_lab_keys[] = {
	{.name = "format", .type = WEIR_KEY_INTEGER, .min = 1, .max = 1, .required = true},
	{.name = "classes", .tables = weir_class_tables, .has_members = true},
	{.name = "defaults", .tables = default_tables},
	{.name = "fabric", .switch_decides = true},
	{.name = "switches",
	 .tables = weir_switch_tables,
	 .has_members = true,
	 .switch_decides = true},
	{.name = "hosts", .tables = weir_host_tables, .has_members = true, .each_decides = true},
	{.name = "tester", .tables = WEIR_TABLES(tester_keys), .each_decides = true},
	{.name = "exact",
	 .tables = WEIR_TABLES(weir_exact_keys),
	 .has_members = true,
	 .changeable = true},
	{.name = "nics_under_test", .tables = WEIR_TABLES(weir_nics_keys)},
	{.name = "watch",
	 .tables = WEIR_TABLES(weir_watch_keys),
	 .changeable = true,
	 .each_decides = true},
	{0},
};

/* A default is checked even if no node takes it. */
static int check_defaults(const struct weir_setting *defaults, struct weir_error *err)
{
	const struct weir_setting *classes = weir_setting_find(defaults, "classes");
	struct weir_port_spec port;
	struct weir_node_spec node;
	struct weir_switch_spec sw;
	struct weir_host_spec host;

	if (classes != NULL)
		return WEIR_REFUSE(classes, err,
				   "classes cannot be in defaults; the lab's top-level `classes` "
				   "already apply to every port");
	return weir_keys_check(defaults, default_tables, err)
		?: weir_keys_read(defaults, weir_port_keys, &port, err)
		?: weir_keys_read(defaults, weir_host_port_keys, &port, err)
		?: weir_read_trunk(weir_setting_find(defaults, "trunk"), &port, err)
		?: weir_keys_read(defaults, weir_node_keys, &node, err)
		?: weir_read_switch_keys(defaults, &sw, err)
		?: weir_check_default_lags(defaults, err)
		?: weir_keys_read(defaults, weir_host_keys, &host, err);
}

static int allocate(struct weir_lab_reader *reader, const struct weir_setting *switches,
		    const struct weir_setting *hosts)
{
	struct weir_lab *lab = reader->lab;
	size_t ports = 0, nodes = weir_setting_count(hosts) + weir_setting_count(switches);

	if (nodes == 0)
		return WEIR_REFUSE(reader->root, reader->err,
				   "the lab is empty; it needs a fabric, switches or hosts");
	WEIR_FOR_EACH_SETTING(group, switches)
		ports += weir_setting_count(weir_setting_find(group, "ports"));
	WEIR_FOR_EACH_SETTING(group, hosts)
		ports += MIN(weir_host_port_count(group), WEIR_MAX_LAG_MEMBERS);
	lab->nodes_by_name = json_object();
	lab->nodes = calloc(nodes, sizeof(*lab->nodes));
	/* One more, as there may be none until a switch without ports has been refused. */
	lab->ports = calloc(ports + 1, sizeof(*lab->ports));
	reader->sources = calloc(ports + 1, sizeof(*reader->sources));
	if (lab->nodes == NULL || lab->ports == NULL || reader->sources == NULL)
		return WEIR_NO_MEMORY(reader->err);
	return 0;
}

static int read_nodes(struct weir_lab_reader *reader)
{
	const struct weir_setting *switches = weir_setting_find(reader->root, "switches");
	const struct weir_setting *hosts = weir_setting_find(reader->root, "hosts");
	int rc = weir_members_check(switches, "switch", WEIR_MAX_NODES, reader->err)
		?: weir_members_check(hosts, "host", WEIR_MAX_NODES - weir_setting_count(switches), reader->err)
		?: allocate(reader, switches, hosts);

	WEIR_FOR_EACH_SETTING(group, switches)
		rc = rc ?: weir_read_switch(reader, group);
	WEIR_FOR_EACH_SETTING(group, hosts)
		rc = rc ?: weir_read_host(reader, group);
	return rc;
}

int weir_read_lab(struct weir_lab *lab, struct weir_setting *root, struct weir_error *err)
{
	struct weir_port_spec default_port = {0};
	struct weir_lab_reader reader = {
		.lab = lab, .root = root, .default_port = &default_port, .err = err};
	struct weir_fabric fabric;
	int rc = weir_keys_load(root, weir_lab_keys, lab, err)
			 ?: weir_read_fabric(&fabric, root, err);

	lab->path = g_strdup(root->origin.name);
	reader.defaults = weir_setting_find(root, "defaults");
	rc = rc ?: weir_expand_wildcards(root, err);
	rc = rc ?: check_defaults(reader.defaults, err);
	rc = rc
		     ?: weir_keys_load(weir_setting_find(root, "tester"), tester_keys, &lab->tester,
				       err);
	rc = rc ?: weir_read_classes(&reader);
	rc = rc ?: read_nodes(&reader);
	rc = rc ?: weir_read_links(&reader);
	rc = rc ?: weir_finish_fabric(&reader, &fabric);
	rc = rc ?: weir_read_tenants(&reader);
	rc = rc ?: weir_check_no_loops(&reader);
	rc = rc ?: weir_check_lags(&reader);
	rc = rc ?: weir_read_addresses(&reader);
	rc = rc ?: weir_read_vteps(&reader);
	rc = rc ?: weir_read_trimming(&reader);
	rc = rc ?: weir_read_macsec(&reader);
	rc = rc ?: weir_check_credits(&reader);
	for (uint32_t i = 0; rc == 0 && i < lab->port_count; i++)
		rc = weir_check_hardware_pfc(&reader, i);
	for (uint32_t i = 0; rc == 0 && i < lab->node_count; i++) {
		if (lab->nodes[i].kind != WEIR_NODE_SWITCH)
			continue;
		weir_fit_mac_entries(&reader, &lab->nodes[i]);
		rc = weir_check_buffer(&reader, &lab->nodes[i]);
	}
	rc = rc ?: weir_read_routes(&reader);
	rc = rc ?: weir_read_bgp(&reader);
	rc = rc ?: weir_finish_bfd(&reader);
	weir_finish_lacp(&reader);
	rc = rc ?: weir_finish_telemetry(&reader);
	rc = rc ?: weir_read_watch(&reader);
	rc = rc ?: weir_read_exact(&reader);
	rc = rc ?: weir_read_nics(&reader);
	free(reader.sources);
	return rc;
}
