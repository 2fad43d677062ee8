/* SPDX-License-Identifier: BSD-3-Clause */
/* What switches and hosts have in common, and what their ports have. */
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/names.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_impair_spec, field)
static const struct weir_key impair_keys[] = {
	{KEY("delay", TIME, delay_ps), .preset = "0", .max = 10 * WEIR_S},
	{KEY("jitter", TIME, jitter_ps), .preset = "0", .max = 10 * WEIR_S},
	{KEY("loss", REAL, loss), .preset = "0", .high = 1, .percent_elsewhere = true},
	{KEY("bit_error_rate", REAL, bit_error_rate), .preset = "0",
	 .high = WEIR_MAX_BIT_ERROR_RATE},
	{KEY("corrupt", REAL, corrupt), .preset = "0", .high = 1, .percent_elsewhere = true},
	{KEY("reorder", REAL, reorder), .preset = "0", .high = 1, .percent_elsewhere = true},
	{KEY("reorder_delay", TIME, reorder_delay_ps), .preset = "100us", .min = WEIR_NS,
	 .max = 10 * WEIR_S},
	{KEY("duplicate", REAL, duplicate), .preset = "0", .high = 1, .percent_elsewhere = true},
	{KEY("mark", REAL, mark), .preset = "0", .high = 1, .percent_elsewhere = true},
	{KEY("rate", RATE, rate_bps), .preset = "none", .min = 1000, .max = WEIR_MAX_SPEED_BPS,
	 .word = "none"},
	{KEY("queue", SIZE, queue_bytes), .preset = "256KiB", .max = 1 << 30},
	{KEY("limit", INTEGER, limit_frames), .preset = "none", .min = 64, .max = 1 << 24,
	 .word = "none"},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_nic_spec, field)
static const struct weir_key nic_keys[] = {
	{KEY("queues", INTEGER, queues), .preset = "1", .min = 1, .max = WEIR_MAX_NIC_QUEUES,
	 .power_of_two = true},
	{KEY("timestamps", BOOL, timestamps), .preset = "auto", .word = "auto"},
	{KEY("sends_pfc", BOOL, sends_pfc), .preset = "false"},
	{KEY("receives_pfc", BOOL, receives_pfc), .preset = "false"},
	{KEY("link_speed", RATE, link_speed_bps), .preset = "auto", .min = 10000000,
	 .max = WEIR_MAX_SPEED_BPS, .word = "auto"},
	{KEY("autoneg", BOOL, autoneg), .preset = "true"},
	{KEY("fec", CHOICE, fec), .preset = "keep",
	 .choices = WEIR_CHOICES("keep", "auto", "off", "baser", "rs")},
	{KEY("link_timeout", TIME, link_timeout_ps), .preset = "20s", .min = WEIR_MS,
	 .max = 600 * WEIR_S},
	{KEY("settle", TIME, settle_ps), .preset = "2s", .max = 600 * WEIR_S},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_advertisement_spec, field)
static const struct weir_key advertisement_keys[] = {
	{KEY("enabled", BOOL, enabled)},
	{KEY("interval", TIME, interval_ps), .preset = "10s", .min = 4 * WEIR_S,
	 .max = 1800 * WEIR_S},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_port_spec, field)
_Static_assert(WEIR_MAX_MTU_BYTES + WEIR_ETHER_BYTES + WEIR_VLAN_BYTES + WEIR_MACSEC_MAX_BYTES <=
		       WEIR_MAX_FRAME_BYTES,
	       "the longest frame of any port must fit");

const struct weir_key weir_port_keys[] = {
	{KEY("speed", RATE, speed_bps), .preset = "100G", .min = 1000, .max = WEIR_MAX_SPEED_BPS},
	{KEY("delay", TIME, delay_ps), .preset = "1us", .max = WEIR_S},
	{KEY("mtu", SIZE, mtu_bytes), .preset = "4200", .min = 68, .max = WEIR_MAX_MTU_BYTES,
	 .hint = "it counts the IP packet, without the Ethernet header"},
	{KEY("trust", CHOICE, trust), .preset = "dscp", .choices = WEIR_CHOICES("dscp", "pcp")},
	{KEY("pfc", CHOICE, pfc), .preset = "software",
	 .choices = WEIR_CHOICES("software", "hardware")},
	{KEY("obey_pfc", BOOL, obey_pfc), .preset = "true", .changeable = true},
	{KEY("reaction", TIME, reaction_ps), .preset = "0", .max = WEIR_S},
	{KEY("nic", GROUP, nic), .keys = nic_keys},
	{KEY("impair", GROUP, impair), .keys = impair_keys, .changeable = true},
	{KEY("macsec", GROUP, macsec), .keys = weir_macsec_keys},
	{KEY("lldp", GROUP, lldp), .keys = weir_lldp_keys},
	{KEY("dcbx", GROUP, dcbx), .keys = weir_dcbx_keys},
	{KEY("bfd", GROUP, bfd), .keys = weir_bfd_keys},
	{KEY("lacp", GROUP, lacp), .keys = weir_lacp_keys},
	{KEY("router_advertisement", GROUP, advertisement), .keys = advertisement_keys},
	{.name = "classes", .tables = weir_class_tables, .has_members = true},
	{0},
};

const struct weir_key weir_node_keys[] = {
	{WEIR_KEY("latency", TIME, struct weir_node_spec, latency_ps), .preset = "0",
	 .max = WEIR_S},
	{WEIR_KEY("telemetry", GROUP, struct weir_node_spec, telemetry),
	 .keys = weir_telemetry_keys},
	{.name = "bgp", .tables = WEIR_TABLES(weir_bgp_keys)},
	{0},
};

const struct weir_key weir_port_own_keys[] = {
	{.name = "link"}, {.name = "device"}, {.name = "mac"}, {.name = "ip"}, {0},
};

/* Whether two nodes may run on different machines, where their devices can have one name. */
static bool may_be_apart(const struct weir_node_spec *a, const struct weir_node_spec *b)
{
	return a->kind != b->kind || (a->kind == WEIR_NODE_HOST && a->host.process >= 0 &&
				      b->host.process >= 0 && a->host.process != b->host.process);
}

static int read_device(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_setting *device =
		reader->sources[index].device ?: weir_port_given(reader, index, "device");
	const struct weir_lab *lab = reader->lab;
	struct weir_port_spec *port = &lab->ports[index];
	char label[WEIR_PORT_LABEL_BYTES];

	if (device == NULL)
		return 0;
	/* So that an override can take a device away. */
	if (device->type == WEIR_SETTING_STRING && strcasecmp(device->text, "none") == 0)
		return 0;
	if (device->type != WEIR_SETTING_STRING || device->text[0] == '\0')
		return weir_setting_reject(
			device, reader->err,
			"\"iface:NAME\", a PCI address or a DPDK virtual device");
	for (uint32_t i = 0; i < index; i++) {
		const struct weir_port_spec *other = &lab->ports[i];

		if (other->device != NULL && strcmp(other->device, device->text) == 0 &&
		    !may_be_apart(&lab->nodes[other->node], &lab->nodes[port->node]))
			return WEIR_REFUSE(device, reader->err,
					   "\"%.80s\" is also the device of %s", device->text,
					   weir_port_label(lab, i, label));
	}
	port->device = g_strdup(device->text);
	return 0;
}

static int check_autoneg(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_nic_spec *nic = &reader->lab->ports[index].nic;

	if (nic->autoneg || nic->link_speed_bps != WEIR_NIC_ANY_SPEED)
		return 0;
	return WEIR_REFUSE(weir_port_inherited(reader, index, "nic"), reader->err,
			   "nic.autoneg = false needs a nic.link_speed to force");
}

struct weir_node_spec *weir_lab_add_node(struct weir_lab *lab, const struct weir_setting *group,
					 enum weir_node_kind kind)
{
	struct weir_node_spec *node = &lab->nodes[lab->node_count++];

	g_strlcpy(node->name, group->name, WEIR_NAME_BYTES);
	json_object_set_new(lab->nodes_by_name, node->name, json_integer(node - lab->nodes));
	node->kind = kind;
	node->first_port = lab->port_count;
	return node;
}

int weir_read_port(const struct weir_lab_reader *reader, const char *name,
		   struct weir_port_source source)
{
	struct weir_lab *lab = reader->lab;
	uint32_t index = lab->port_count++;
	struct weir_port_spec *port = &lab->ports[index];
	int rc = index > 0 ? 0
			   : weir_keys_inherit(reader->defaults, NULL, weir_port_keys,
					       reader->default_port, reader->err);

	*port = *reader->default_port;
	reader->sources[index] = source;
	snprintf(port->name, sizeof(port->name), "%s", name);
	port->node = lab->node_count - 1;
	port->peer = WEIR_NO_PORT;
	lab->nodes[port->node].port_count++;
	rc = rc ?: weir_keys_read(source.node, weir_port_keys, port, reader->err);
	rc = rc ?: weir_keys_read(source.lag, weir_port_keys, port, reader->err);
	rc = rc ?: weir_keys_read(source.port, weir_port_keys, port, reader->err);
	rc = rc ?: check_autoneg(reader, index);
	rc = rc ?: weir_read_port_classes(reader, index);
	rc = rc ?: weir_read_lldp(reader, index);
	rc = rc ?: weir_read_bfd(reader, index);
	weir_read_lacp(reader, index);
	return rc ?: read_device(reader, index);
}

int weir_check_hardware_pfc(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_port_spec *port = &reader->lab->ports[index];
	const struct weir_node_spec *node = &reader->lab->nodes[port->node];
	const bool is_switch = node->kind == WEIR_NODE_SWITCH;
	char label[WEIR_PORT_LABEL_BYTES];
	const char *conflict;

	if (port->pfc != WEIR_PFC_HARDWARE || port->device == NULL ||
	    (is_switch && node->sw.external))
		return 0;
	if (!port->obey_pfc)
		conflict = "obey_pfc = false";
	else if (is_switch && node->sw.pass.pfc)
		conflict = "pass.pfc";
	else if (is_switch && node->sw.watchdog.enabled &&
		 node->sw.watchdog.action == WEIR_WATCHDOG_FORWARD)
		conflict = "watchdog.action = \"forward\"";
	else
		return 0;
	return WEIR_REFUSE(weir_port_inherited(reader, index, "pfc"), reader->err,
			   "the NIC of %s obeys pauses, so %s needs pfc = \"software\"",
			   weir_port_label(reader->lab, index, label), conflict);
}
