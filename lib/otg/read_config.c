/* SPDX-License-Identifier: BSD-3-Clause */
/* A config as a whole: its names, ports, layer 1 and options. */
#include "live/live.h"
#include "otg/config.h"
#include "reader/names.h"

#define MAX_NAME_BYTES 255
#define MBPS UINT64_C(1000000)

struct named {
	enum weir_otg_kind kind;
	void *object;
};

const char *weir_otg_add_name(struct weir_otg_config *config, const struct weir_otg_node *name,
			      enum weir_otg_kind kind, void *object)
{
	const char *text = weir_otg_text(name, "");
	const struct named named = {kind, object};

	if (text[0] == '\0' || strlen(text) > MAX_NAME_BYTES)
		weir_otg_refuse(name, "is required, and has 1 to %d bytes", MAX_NAME_BYTES);
	else if (g_hash_table_contains(config->names, text))
		weir_otg_refuse(name, "another object is also named \"%s\"", text);
	if (!weir_otg_has_failed(name))
		g_hash_table_insert(config->names, g_strdup(text),
				    g_memdup2(&named, sizeof(named)));
	return text;
}

void *weir_otg_lookup(const struct weir_otg_config *config, const char *name,
		      enum weir_otg_kind kind)
{
	const struct named *named = g_hash_table_lookup(config->names, name);

	return named != NULL && named->kind == kind ? named->object : NULL;
}

void *weir_otg_find(const struct weir_otg_config *config, const struct weir_otg_node *name,
		    enum weir_otg_kind kind)
{
	static const char *const nouns[] = {
		[WEIR_OTG_PORT] = "port",	   [WEIR_OTG_ETHERNET] = "Ethernet interface",
		[WEIR_OTG_ADDRESS] = "IP address", [WEIR_OTG_LLDP] = "LLDP instance",
		[WEIR_OTG_PEER] = "RoCEv2 peer",   [WEIR_OTG_QP] = "QP",
		[WEIR_OTG_FLOW] = "flow",	   [WEIR_OTG_BGP_PEER] = "BGP peer",
	};
	const char *text = weir_otg_text(name, "");
	void *object = weir_otg_lookup(config, text, kind);

	if (name->json == NULL)
		weir_otg_refuse(name, "is required");
	else if (object == NULL)
		weir_otg_refuse(name, "the config has no %s named \"%.100s\"", nouns[kind], text);
	return object;
}

GPtrArray *weir_otg_select(const struct weir_otg_config *config, const struct weir_otg_node *names,
			   enum weir_otg_kind kind, GPtrArray *all)
{
	GPtrArray *selected = weir_otg_list_new(NULL);

	WEIR_OTG_FOR_EACH(name, names, WEIR_OTG_MAX_JOBS) {
		void *object = weir_otg_find(config, name, kind);

		if (object != NULL && !g_ptr_array_find(selected, object, NULL))
			g_ptr_array_add(selected, object);
	}
	for (unsigned int i = 0; json_array_size(names->json) == 0 && i < all->len; i++)
		g_ptr_array_add(selected, all->pdata[i]);
	return selected;
}

void weir_otg_need_one_worker(const struct weir_otg_config *config,
			      const struct weir_otg_node *node, const struct weir_otg_port *port)
{
	if (config->live->network.ports[port->index]->next_shard != NULL)
		weir_otg_refuse(node, "needs nic.queues = 1 on %s", port->location);
}

/* Whether a location names the host, or its device with or without the prefix and the arguments. */
static bool is_at(const struct weir_lab *lab, const struct weir_node_spec *node,
		  const char *location)
{
	const char *device = lab->ports[node->first_port].device;

	if (strcmp(location, node->name) == 0)
		return true;
	if (device == NULL)
		return false;

	g_autofree char *name = g_strndup(device, strcspn(device, ","));

	return strcmp(location, device) == 0 || strcmp(location, name) == 0 ||
	       (g_str_has_prefix(name, "iface:") && strcmp(location, strchr(name, ':') + 1) == 0);
}

/* A location is only ever compared with what the lab says. Nothing is opened by it. */
static uint32_t locate(const struct weir_otg_config *config, const struct weir_otg_node *location)
{
	const struct weir_lab *lab = config->lab;
	const char *text = weir_otg_text(location, ""), *example = "";

	for (uint32_t i = lab->node_count; i-- > 0;) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (config->live->network.hosts[i] == NULL)
			continue;
		if (is_at(lab, node, text) && node->port_count > 1) {
			weir_otg_refuse(location, "%s has a LAG, and an OTG port is one link",
					node->name);
			return 0;
		}
		if (is_at(lab, node, text))
			return node->first_port;
		example = node->name;
	}
	weir_otg_refuse(location,
			"\"%.100s\" is not the name or the device of a host of the lab, such as %s",
			text, example);
	return 0;
}

static void read_port(struct weir_otg_config *config, const struct weir_otg_node *node)
{
	const struct weir_otg_node *location = weir_otg_need(node, "location");
	struct weir_otg_port *port = g_new0(struct weir_otg_port, 1);

	port->name = weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_PORT, port);
	port->location = weir_otg_text(location, "");
	port->index = locate(config, location);
	port->speed_bps = config->lab->ports[port->index].speed_bps;
	port->mtu_bytes = config->lab->ports[port->index].mtu_bytes;
	for (uint8_t queue = 0; queue < WEIR_PRIORITIES; queue++)
		port->queue_priorities[queue] = queue;
	WEIR_OTG_EACH(weir_otg_port, other, config->ports) {
		if (other->index == port->index)
			weir_otg_refuse(location, "port %s is that host too", other->name);
	}
	g_ptr_array_add(config->ports, port);
}

static void read_speed(const struct weir_otg_config *config, const struct weir_otg_node *speed,
		       struct weir_otg_port *port)
{
	static const char *const names[] = {
		"speed_10_fd_mbps", "speed_100_fd_mbps", "speed_1_gbps",   "speed_10_gbps",
		"speed_25_gbps",    "speed_40_gbps",	 "speed_50_gbps",  "speed_100_gbps",
		"speed_200_gbps",   "speed_400_gbps",	 "speed_800_gbps", NULL};
	static const uint32_t mbps[] = {10,    100,    1000,   10000,  25000, 40000,
					50000, 100000, 200000, 400000, 800000};
	const uint64_t lab_bps = config->lab->ports[port->index].speed_bps;

	if (speed->json == NULL)
		return;
	port->speed_bps = mbps[weir_otg_word(speed, names, 0)] * MBPS;
	if (port->speed_bps > lab_bps)
		weir_otg_refuse(speed, "is above the %g Gb/s that the lab gives %s",
				(double)lab_bps / 1e9, port->location);
	if (port->speed_bps >= lab_bps)
		return;
	weir_otg_need_one_worker(config, speed, port);
	weir_otg_warn(speed, "port %s sends at this speed, but its link stays at the lab's %g Gb/s",
		      port->name, (double)lab_bps / 1e9);
}

static void read_flow_control(const struct weir_otg_config *config,
			      const struct weir_otg_node *flow_control, struct weir_otg_port *port)
{
	const uint64_t pfc_mac = UINT64_C(0x0180c2000001);
	const struct weir_otg_node *address = weir_otg_at(flow_control, "directed_address");
	const struct weir_otg_node *qbb =
		weir_otg_choice(flow_control, WEIR_OTG_WORDS("ieee_802_1qbb"), 0, NULL);
	static const char *const classes[] = {"pfc_class_0", "pfc_class_1", "pfc_class_2",
					      "pfc_class_3", "pfc_class_4", "pfc_class_5",
					      "pfc_class_6", "pfc_class_7"};
	unsigned int queues = 0;

	port->obeys_pfc = flow_control->json != NULL;
	if (weir_otg_mac(address, pfc_mac) != pfc_mac)
		weir_otg_refuse(address, "only 01:80:C2:00:00:01 is supported");
	port->pfc_delay_quanta =
		(uint16_t)weir_otg_integer(weir_otg_at(qbb, "pfc_delay"), 0, 0, UINT16_MAX);
	for (uint8_t class = 0; class < WEIR_PRIORITIES; class ++) {
		const struct weir_otg_node *node = weir_otg_at(qbb, classes[class]);
		const uint64_t queue = weir_otg_integer(node, class, 0, WEIR_PRIORITIES - 1);

		if ((queues >> queue & 1) != 0)
			weir_otg_refuse(node, "two classes that pause one queue are not supported");
		queues |= 1U << queue;
		port->queue_priorities[queue] = class;
	}
	if (port->obeys_pfc)
		weir_otg_need_one_worker(config, flow_control, port);
}

static void read_layer1(struct weir_otg_config *config, const struct weir_otg_node *layer1)
{
	const struct weir_otg_node *mtu = weir_otg_at(layer1, "mtu");
	const uint32_t mtu_bytes = (uint32_t)weir_otg_integer(mtu, 1500, 64, 14000);
	const struct weir_otg_node *names = weir_otg_need(layer1, "port_names");

	weir_otg_add_name(config, weir_otg_at(layer1, "name"), WEIR_OTG_OTHER, NULL);
	weir_otg_only(weir_otg_at(layer1, "promiscuous"), true);
	if (json_array_size(names->json) == 0)
		weir_otg_refuse(names, "needs at least one name");
	/* The link is up before any client comes, so these can only be noted. */
	for (const char *const *key = WEIR_OTG_WORDS("media", "ieee_media_defaults",
						     "auto_negotiate", "auto_negotiation");
	     *key != NULL; key++) {
		const struct weir_otg_node *node = weir_otg_at(layer1, *key);

		weir_otg_skip(node);
		if (node->json != NULL)
			weir_otg_warn(node, "is not applied: the lab's `nic` keys set up the link");
	}
	WEIR_OTG_FOR_EACH(name, names, WEIR_OTG_MAX_PORTS) {
		struct weir_otg_port *port = weir_otg_find(config, name, WEIR_OTG_PORT);

		if (port == NULL)
			return;
		if (port->has_layer1)
			weir_otg_refuse(name, "port %s has a layer1 already", port->name);
		if (mtu_bytes > port->mtu_bytes)
			weir_otg_warn(mtu, "is not applied: the lab gives %s an mtu of %u",
				      port->location, port->mtu_bytes);
		port->has_layer1 = true;
		port->mtu_bytes = MIN(port->mtu_bytes, mtu_bytes);
		read_speed(config, weir_otg_at(layer1, "speed"), port);
		read_flow_control(config, weir_otg_at(layer1, "flow_control"), port);
	}
}

static void warn_of_fixed_pauses(const struct weir_otg_config *config,
				 const struct weir_otg_node *node, const struct weir_otg_port *port)
{
	const struct weir_port *running = config->live->network.ports[port->index];

	if (running->attachment.nic_pauses || running->spec->dcbx.enabled)
		weir_otg_warn(node,
			      "%s decides which pauses port %s obeys, whatever its flow_control",
			      running->attachment.nic_pauses ? "the NIC's hardware PFC" : "DCBX",
			      port->name);
}

static void read_options(struct weir_otg_config *config, const struct weir_otg_node *root)
{
	const struct weir_otg_node *options = weir_otg_at(root, "options");
	const struct weir_otg_node *ports = weir_otg_at(options, "port_options");
	const struct weir_otg_node *events = weir_otg_at(root, "events");

	/* A new config always takes the ports from the last. */
	weir_otg_flag(weir_otg_at(ports, "location_preemption"), false);
	weir_otg_only(weir_otg_at(ports, "data_integrity"), false);
	weir_otg_choice(weir_otg_at(ports, "frame_ordering_mode"), WEIR_OTG_WORDS("no_ordering"), 0,
			NULL);
	weir_otg_only(weir_otg_at(weir_otg_at(options, "flow_options"), "packet_loss_duration"),
		      false);
	weir_otg_only(weir_otg_at(weir_otg_at(events, "cp_events"), "enable"), false);
	weir_otg_only(weir_otg_at(weir_otg_at(events, "dp_events"), "enable"), false);
	weir_otg_real(weir_otg_at(weir_otg_at(events, "dp_events"), "rx_rate_threshold"), 95, 0,
		      100);
	config->starts_protocols = weir_otg_flag(
		weir_otg_at(weir_otg_at(options, "protocol_options"), "auto_start_all"), true);
}

static void free_port(void *data)
{
	struct weir_otg_port *port = data;

	g_free(port->capture);
	g_free(port->lldpdu);
	g_free(port);
}

struct weir_otg_config *weir_otg_config_read(const struct weir_otg_node *root,
					     const struct weir_live *live,
					     const struct weir_lab *lab)
{
	struct weir_otg_config *config = g_new(struct weir_otg_config, 1);
	const struct weir_otg_node *ports = weir_otg_at(root, "ports");

	*config = (struct weir_otg_config){
		.json = json_incref(root->json),
		.live = live,
		.lab = lab,
		.names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.ports = weir_otg_list_new(free_port),
		.ethernets = weir_otg_list_new(g_free),
		.addresses = weir_otg_list_new(g_free),
		.peers = weir_otg_list_new(g_free),
		.qps = weir_otg_list_new(g_free),
		.flows = weir_otg_list_new(weir_otg_flow_free),
		.bgp_peers = weir_otg_list_new(weir_otg_bgp_peer_free),
	};
	/* First, or the error would be that something names a port that we know nothing of. */
	if (json_array_size(json_object_get(root->json, "lags")) > 0)
		weir_otg_refuse(weir_otg_at(root, "lags"), "is not supported");
	WEIR_OTG_FOR_EACH(port, ports, WEIR_OTG_MAX_PORTS)
		read_port(config, port);
	WEIR_OTG_FOR_EACH(layer1, weir_otg_at(root, "layer1"), WEIR_OTG_MAX_PORTS)
		read_layer1(config, layer1);
	WEIR_OTG_FOR_EACH(port, ports, WEIR_OTG_MAX_PORTS)
		warn_of_fixed_pauses(config, port, config->ports->pdata[port->index]);
	read_options(config, root);
	weir_otg_read_captures(config, weir_otg_at(root, "captures"));
	weir_otg_read_devices(config, weir_otg_at(root, "devices"));
	weir_otg_read_lldp(config, weir_otg_at(root, "lldp"));
	WEIR_OTG_FOR_EACH(flow, weir_otg_at(root, "flows"), WEIR_OTG_MAX_JOBS)
		weir_otg_add_flow(config, flow);
	weir_otg_read_roce_flows(config, root);
	config->lab = &live->spec->lab;
	return config;
}

void weir_otg_config_free(struct weir_otg_config *config)
{
	if (config == NULL)
		return;
	g_ptr_array_unref(config->flows);
	g_ptr_array_unref(config->bgp_peers);
	g_ptr_array_unref(config->qps);
	g_ptr_array_unref(config->peers);
	g_ptr_array_unref(config->addresses);
	g_ptr_array_unref(config->ethernets);
	g_ptr_array_unref(config->ports);
	g_hash_table_unref(config->names);
	json_decref(config->json);
	g_free(config);
}
