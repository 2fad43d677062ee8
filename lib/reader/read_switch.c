/* SPDX-License-Identifier: BSD-3-Clause */
/* One member of a lab's `switches`. */
#include <sys/param.h>

#include "base/units.h"
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "spec/buffer_plan.h"
#include "spec/credit_plan.h"

#define MAX_MAC_ENTRIES (1 << 22)

#define LAST_VLAN (WEIR_VLANS - 2)
#define FIVE_TUPLE \
	(WEIR_HASH_SRC_IP | WEIR_HASH_DST_IP | WEIR_HASH_PROTOCOL | WEIR_HASH_SRC_PORT | \
	 WEIR_HASH_DST_PORT)

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_buffer_spec, field)
static const struct weir_key buffer_keys[] = {
	{KEY("size", SIZE, size_bytes), .preset = "32MiB", .min = 1, .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("cell", SIZE, cell_bytes), .preset = "256", .min = 64, .max = 4096, .multiple_of = 16},
	{KEY("alpha", REAL, alpha), .preset = "1/8", .low = 1 / WEIR_MAX_ALPHA,
	 .high = WEIR_MAX_ALPHA, .changeable = true},
	{KEY("headroom_pool", SIZE, headroom_pool_bytes), .preset = "0",
	 .max = WEIR_MAX_BUFFER_BYTES},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_watchdog_spec, field)
static const struct weir_key watchdog_keys[] = {
	{KEY("enabled", BOOL, enabled), .preset = "true"},
	{KEY("detect", TIME, detect_ps), .preset = "200ms", .min = WEIR_US,
	 .max = WEIR_MAX_TIME_PS},
	{KEY("restore", TIME, restore_ps), .preset = "200ms", .min = WEIR_US,
	 .max = WEIR_MAX_TIME_PS},
	{KEY("poll", TIME, poll_ps), .preset = "10ms", .min = WEIR_US, .max = WEIR_MAX_TIME_PS},
	{KEY("action", CHOICE, action), .preset = "drop",
	 .choices = WEIR_CHOICES("drop", "forward", "alert")},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_balance_spec, field)
static const struct weir_key balance_keys[] = {
	{KEY("mode", CHOICE, mode), .preset = "ecmp",
	 .choices = WEIR_CHOICES("ecmp", "flowlet", "spray")},
	{.name = "fields"},
	{KEY("seed", INTEGER, seed), .preset = "auto", .max = INT64_MAX, .word = "auto"},
	{KEY("idle", TIME, idle_ps), .preset = "100us", .min = WEIR_NS, .max = WEIR_S},
	{KEY("table_entries", INTEGER, table_entries), .preset = "32768", .min = 1, .max = 1 << 24,
	 .power_of_two = true},
	{KEY("spray", CHOICE, spray), .preset = "quality",
	 .choices = WEIR_CHOICES("quality", "round-robin")},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_pass_spec, field)
static const struct weir_key pass_keys[] = {
	{KEY("pfc", BOOL, pfc), .preset = "false"},
	{KEY("lldp", BOOL, lldp), .preset = "true"},
	{KEY("link", BOOL, link), .preset = "false"},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_reduction_spec, field)
static const struct weir_key reduction_keys[] = {
	{KEY("enabled", BOOL, enabled), .preset = "false"},
	{KEY("trees", INTEGER, trees), .preset = "64", .min = 1, .max = 256},
	{KEY("slots", INTEGER, slots), .preset = "2048", .max = 16384},
	{0},
};
#undef KEY

/* In the order of the bits of enum weir_hash_field. */
static const struct weir_key field_key = {
	.type = WEIR_KEY_CHOICE,
	.choices = WEIR_CHOICES("src_ip", "dst_ip", "protocol", "src_port", "dst_port", "qp"),
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_switch_spec, field)
const struct weir_key weir_switch_keys[] = {
	{KEY("mode", CHOICE, mode), .preset = "bridge",
	 .choices = WEIR_CHOICES("bridge", "wire", "router"), .switch_decides = true},
	{KEY("external", BOOL, external), .preset = "false"},
	{KEY("cut_through", BOOL, cut_through), .preset = "false", .switch_decides = true},
	{KEY("queueing", CHOICE, is_output_queued), .preset = "voq",
	 .choices = WEIR_CHOICES("voq", "fifo"), .switch_decides = true},
	{KEY("pass", GROUP, pass), .keys = pass_keys},
	{KEY("buffer", GROUP, buffer), .keys = buffer_keys, .switch_decides = true},
	{KEY("watchdog", GROUP, watchdog), .keys = watchdog_keys, .changeable = true,
	 .switch_decides = true},
	{KEY("reduction", GROUP, reduction), .keys = reduction_keys},
	{KEY("mac_ageing", TIME, mac_ageing_ps), .preset = "300s", .min = WEIR_US,
	 .max = WEIR_MAX_TIME_PS, .switch_decides = true},
	{KEY("mac_entries", INTEGER, mac_entries), .preset = "16384", .min = 1,
	 .max = MAX_MAC_ENTRIES, .switch_decides = true},
	{KEY("balance", GROUP, balance), .keys = balance_keys, .switch_decides = true},
	{KEY("failover", TIME, failover_ps), .preset = "1ms", .max = WEIR_MAX_TIME_PS,
	 .switch_decides = true},
	{.name = "lags", .tables = WEIR_TABLES(weir_lag_keys), .has_members = true},
	{.name = "vxlan", .tables = weir_vxlan_tables},
	{KEY("auto_routes", BOOL, auto_routes), .preset = "true"},
	{0},
};

static const struct weir_key vlan_keys[] = {
	{WEIR_KEY("vlan", INTEGER, struct weir_port_spec, vlan), .preset = "1", .min = 1,
	 .max = LAST_VLAN},
	{.name = "trunk"},
	{0},
};

static const struct weir_key *const port_tables[] = {weir_port_keys, vlan_keys, weir_port_own_keys,
						     NULL};

static const struct weir_key *const lag_tables[] = {weir_lag_keys, weir_port_keys, vlan_keys, NULL};

static const struct weir_key own_keys[] = {
	{.name = "ports", .tables = port_tables, .has_members = true},
	{.name = "routes", .tables = WEIR_TABLES(weir_route_keys)},
	{0},
};

const struct weir_key *const weir_switch_tables[] = {
	own_keys, weir_node_keys, weir_switch_keys, weir_port_keys, vlan_keys, NULL,
};

int weir_read_switch_keys(const struct weir_setting *group, struct weir_switch_spec *sw,
			  struct weir_error *err)
{
	const struct weir_setting *fields = weir_setting_find(group, "balance.fields");
	int rc = weir_keys_read(group, weir_switch_keys, sw, err)
			 ?: weir_value_mask(fields, field_key, &sw->balance.fields, err);

	if (rc == 0 && fields != NULL && sw->balance.fields == 0)
		return WEIR_REFUSE(fields, err, "the hash needs at least one field");
	return rc;
}

static void carry(struct weir_port_spec *port, uint32_t first, uint32_t last)
{
	for (uint32_t vlan = first; vlan <= last; vlan++)
		port->trunk[vlan / 64] |= UINT64_C(1) << vlan % 64;
}

int weir_read_trunk(const struct weir_setting *trunk, struct weir_port_spec *port,
		    struct weir_error *err)
{
	memset(port->trunk, 0, sizeof(port->trunk));
	if (weir_setting_need_values(trunk, err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(item, trunk) {
		uint32_t first = 1, last = LAST_VLAN;

		if (strcasecmp(item->text, "all") != 0 &&
		    (!weir_value_range(item->text, &first, &last) || first < 1 || last > LAST_VLAN))
			return weir_setting_reject(
				item, err, "\"all\", or VLANs from 1 to %d, as in [10, \"20-29\"]",
				LAST_VLAN);
		carry(port, first, last);
	}
	return 0;
}

/* Reads some of a port's keys from its switch, then from its LAG, and then from the port. */
static int inherit(const struct weir_lab_reader *reader, uint32_t index,
		   const struct weir_key *keys)
{
	const struct weir_port_source *source = &reader->sources[index];
	struct weir_port_spec *port = &reader->lab->ports[index];

	return weir_keys_inherit(source->node, source->lag, keys, port, reader->err)
		       ?: weir_keys_read(source->port, keys, port, reader->err);
}

static int read_vlans(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_port_source *source = &reader->sources[index];
	const struct weir_setting *trunk = weir_port_inherited(reader, index, "trunk");
	struct weir_port_spec *port = &reader->lab->ports[index];
	int rc = inherit(reader, index, vlan_keys);

	rc = rc ?: weir_read_trunk(weir_setting_find(source->node, "trunk"), port, reader->err);
	rc = rc ?: weir_read_trunk(trunk, port, reader->err);
	if (trunk == NULL && weir_port_given(reader, index, "vlan") == NULL)
		carry(port, 1, LAST_VLAN);
	return rc;
}

/* Refuses a key that the switch's mode has no use for, unless --set has changed that mode. */
static int refuse_idle(const struct weir_lab_reader *reader, uint32_t port, const char *key,
		       const char *cause)
{
	const struct weir_setting *given = weir_port_given(reader, port, key);
	const struct weir_setting *mode = weir_port_inherited(reader, port, "mode");

	if (given == NULL || (mode != NULL && mode->origin.override && !given->origin.override))
		return 0;
	return WEIR_REFUSE(given, reader->err, "%s", cause);
}

static int read_mode_keys(const struct weir_lab_reader *reader, uint32_t port)
{
	const char *cause = "only a router has this key; set mode = \"router\"";

	/* A router port is tagged as a host is. Its link may still give it a tag. */
	if (weir_node_is_router(&reader->lab->nodes[reader->lab->ports[port].node]))
		return refuse_idle(reader, port, "trunk",
				   "a router port cannot be a trunk; it has at most one tag, which "
				   "is its vlan")
			       ?: inherit(reader, port, weir_host_port_keys);
	return refuse_idle(reader, port, "ip", cause) ?: refuse_idle(reader, port, "routes", cause) ?: read_vlans(reader, port);
}

static int read_ports(const struct weir_lab_reader *reader, const struct weir_setting *node)
{
	const struct weir_setting *ports = weir_setting_find(node, "ports");
	int rc = weir_members_check(ports, "port", WEIR_MAX_SWITCH_PORTS, reader->err);

	if (rc == 0 && weir_setting_count(ports) == 0)
		return WEIR_REFUSE(node, reader->err, "a switch needs ports");
	rc = rc ?: weir_check_named_lags(node, lag_tables, reader->err);
	WEIR_FOR_EACH_SETTING(port, ports) {
		rc = rc ?: weir_keys_check(port, port_tables, reader->err);
		rc = rc
			     ?: weir_read_port(reader, port->name,
					       (struct weir_port_source){
						       .node = node,
						       .port = port,
						       .lag = weir_lag_naming(node, port->name)});
		rc = rc ?: read_mode_keys(reader, reader->lab->port_count - 1);
	}
	return rc;
}

int weir_read_switch(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	struct weir_node_spec *node = weir_lab_add_node(reader->lab, group, WEIR_NODE_SWITCH);
	struct weir_error *err = reader->err;
	int rc = weir_keys_check(group, weir_switch_tables, err);

	weir_keys_preset(weir_switch_keys, &node->sw);
	node->sw.balance.fields = FIVE_TUPLE;
	rc = rc ?: weir_keys_inherit(reader->defaults, group, weir_node_keys, node, err);
	rc = rc ?: weir_read_switch_keys(reader->defaults, &node->sw, err);
	rc = rc ?: weir_read_switch_keys(group, &node->sw, err);
	rc = rc ?: read_ports(reader, group);
	if (rc == 0 && node->sw.mode == WEIR_MODE_WIRE && node->port_count != 2)
		return WEIR_REFUSE(weir_port_inherited(reader, node->first_port, "mode"), err,
				   "a wire has exactly two ports, and %s has %u", node->name,
				   node->port_count);
	if (rc != 0 || node->sw.mode == WEIR_MODE_WIRE)
		return rc;

	const struct weir_setting *pass = weir_setting_find(group, "pass");

	node->sw.pass = (struct weir_pass_spec){0};
	return pass == NULL
		       ? 0
		       : WEIR_REFUSE(pass, err, "only a switch with mode = \"wire\" has this key");
}

/* How many MAC addresses a switch may have to remember at once. */
static uint64_t count_stations(const struct weir_lab *lab, const struct weir_node_spec *node)
{
	bool hears_only_its_peers = node->sw.vtep == NULL;
	uint64_t stations = 0;

	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		const uint32_t peer = lab->ports[i].peer;

		if (peer == WEIR_NO_PORT)
			continue;

		const struct weir_node_spec *far = &lab->nodes[lab->ports[peer].node];

		hears_only_its_peers &=
			far->kind == WEIR_NODE_HOST || far->sw.mode == WEIR_MODE_ROUTER;
		stations += weir_port_endpoints(lab, peer);
	}
	if (hears_only_its_peers)
		return stations;

	/* Any address of the lab may lie beyond a bridge or a wire. */
	stations = 0;
	for (uint32_t port = 0; port < lab->port_count; port++)
		stations += weir_port_endpoints(lab, port);
	return stations;
}

void weir_fit_mac_entries(const struct weir_lab_reader *reader, struct weir_node_spec *node)
{
	if (weir_port_inherited(reader, node->first_port, "mac_entries") != NULL)
		return;

	/* Twice as many keeps the table sparse enough for every address to find a slot. */
	const uint64_t entries = MIN(2 * count_stations(reader->lab, node), MAX_MAC_ENTRIES);

	node->sw.mac_entries = (uint32_t)MAX(node->sw.mac_entries, entries);
}

int weir_check_buffer(const struct weir_lab_reader *reader, const struct weir_node_spec *node)
{
	const struct weir_buffer_spec *buffer = &node->sw.buffer;
	struct weir_buffer_plan plan = weir_buffer_plan(reader->lab, node);
	uint32_t frame_bytes = 0;
	char total[WEIR_QUANTITY_BYTES], reserved[WEIR_QUANTITY_BYTES];
	char headroom[WEIR_QUANTITY_BYTES], shared[WEIR_QUANTITY_BYTES];

	for (uint32_t i = 0; i < node->port_count; i++)
		frame_bytes =
			MAX(frame_bytes,
			    weir_port_max_frame_bytes(&reader->lab->ports[node->first_port + i]));
	if (plan.shared_cells >= weir_cells(buffer, frame_bytes))
		return 0;

	const struct weir_setting *size =
		weir_port_inherited(reader, node->first_port, "buffer.size");
	double cell_bytes = buffer->cell_bytes;
	const bool has_credits = weir_lab_credited(reader->lab) != 0;

	return WEIR_REFUSE(
		size ?: reader->sources[node->first_port].node, reader->err,
		"the buffer of %s is too small: %s less %s of reserves%s and %s of headroom for %u "
		"ports leaves %s to share, and one frame takes %u B; raise buffer.size, lower "
		"%sreserve or headroom, or set a smaller buffer.headroom_pool",
		node->name, weir_format_size((double)buffer->size_bytes, total),
		weir_format_size((double)plan.reserved_cells * cell_bytes, reserved),
		has_credits ? " and credit," : "",
		weir_format_size((double)plan.headroom_cells * cell_bytes, headroom),
		node->port_count, weir_format_size((double)plan.shared_cells * cell_bytes, shared),
		(unsigned int)weir_cells(buffer, frame_bytes) * buffer->cell_bytes,
		has_credits ? "credit, " : "");
}
