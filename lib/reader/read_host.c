/* SPDX-License-Identifier: BSD-3-Clause */
/* One member of a lab's `hosts`. Its addresses are read later, with everyone's. */
#include "reader/key_tables.h"
#include "reader/lab_reader.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_host_spec, field)
const struct weir_key weir_host_keys[] = {
	{KEY("endpoints", INTEGER, endpoints), .preset = "1", .min = 1, .max = WEIR_MAX_ENDPOINTS},
	{KEY("ip_version", INTEGER, ip.version), .preset = "4", .min = 4, .max = 6,
	 .multiple_of = 2},
	{.name = "gateway"},
	{KEY("resolve", BOOL, resolve), .preset = "true"},
	{KEY("verify_icrc", CHOICE, verify_icrc), .preset = "auto",
	 .choices = WEIR_CHOICES("auto", "all", "sampled", "off")},
	{KEY("process", INTEGER, process), .preset = "-1", .min = -1, .max = WEIR_MAX_NODES - 1},
	{0},
};

const struct weir_key weir_host_port_keys[] = {
	{WEIR_KEY("vlan", INTEGER, struct weir_port_spec, vlan), .preset = "-1", .min = -1,
	 .max = WEIR_VLANS - 2},
	{0},
};

static const struct weir_key own_keys[] = {
	{.name = "peer"},
	{.name = "lags", .tables = WEIR_TABLES(weir_bond_keys), .has_members = true},
	{0}};

const struct weir_key *const weir_host_tables[] = {
	weir_node_keys, weir_host_keys, weir_port_own_keys, weir_port_keys, weir_host_port_keys,
	own_keys,	NULL,
};

static int check_name(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	if (weir_setting_find(weir_setting_find(reader->root, "switches"), group->name) != NULL)
		return WEIR_REFUSE(group, reader->err, "a switch has this name too");
	if (strcasecmp(group->name, "all") == 0)
		return WEIR_REFUSE(
			group, reader->err,
			"a host cannot have this name, which in a profile means every host");
	return 0;
}

int weir_read_host(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	struct weir_node_spec *node = weir_lab_add_node(reader->lab, group, WEIR_NODE_HOST);
	struct weir_port_spec *port = &reader->lab->ports[node->first_port];
	struct weir_error *err = reader->err;
	int rc = weir_keys_check(group, weir_host_tables, err);

	rc = rc ?: check_name(reader, group);
	rc = rc ?: weir_keys_inherit(reader->defaults, group, weir_node_keys, node, err);
	rc = rc ?: weir_keys_inherit(reader->defaults, group, weir_host_keys, &node->host, err);
	if (weir_setting_find(group, "lags") != NULL)
		return rc ?: weir_read_bond(reader, group);
	rc = rc
		     ?: weir_read_port(reader, "p0",
				       (struct weir_port_source){.node = group, .port = group});
	rc = rc ?: weir_keys_inherit(reader->defaults, group, weir_host_port_keys, port, err);
	return rc ?: weir_read_peer(reader, node, weir_setting_find(group, "peer"));
}
