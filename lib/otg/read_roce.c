/* SPDX-License-Identifier: BSD-3-Clause */
/* The RoCEv2 model: a device's peers and QPs, the flows on them, and each port's options. */
#include <inttypes.h>
#include <math.h>

#include "otg/config.h"
#include "wire/roce.h"

/* A flow has no end, and neither has a job of so many bytes. */
#define ENDLESS_BYTES (INT64_C(1) << 60)
#define MAX_MESSAGE_BYTES (1 << 30)
#define MAX_PERIOD_US UINT64_C(3600000000)
#define ALPHA_SCALE 1024.0
/* The unit of NVIDIA's byte counter, whose range and default the model has. */
#define BYTE_COUNTER_UNIT 64
/* In the order of their codes. */
#define ECN_WORDS WEIR_OTG_WORDS("non_ect", "ect_1", "ect_0", "ce")

static void need_zeros(const struct weir_otg_node *node)
{
	const char *digits = weir_otg_text(node, "");

	if (digits[strspn(digits, "0x")] != '\0')
		weir_otg_refuse(node, "is not supported: weir chooses it");
}

static void read_qp(struct weir_otg_config *config, const struct weir_otg_node *node,
		    const struct weir_otg_peer *peer)
{
	struct weir_otg_qp *qp = g_new(struct weir_otg_qp, 1);
	const struct weir_otg_node *rc =
		weir_otg_choice(weir_otg_at(node, "connection_type"),
				WEIR_OTG_WORDS("reliable_connection"), 0, NULL);
	const struct weir_otg_node *number = weir_otg_at(rc, "source_qp_number");

	*qp = (struct weir_otg_qp){
		.peer = peer,
		.place = node->index,
		.dscp = (uint8_t)weir_otg_integer(weir_otg_at(rc, "dscp"), 24, 0, WEIR_DSCPS - 1),
		.ecn = (uint8_t)weir_otg_word(weir_otg_at(rc, "ecn"), ECN_WORDS, 1),
		.source_port = (uint16_t)weir_otg_integer(weir_otg_at(rc, "udp_source_port"), 49152,
							  0, UINT16_MAX),
		.first_psn = (uint32_t)weir_otg_integer(weir_otg_at(rc, "initial_psn"), 0, 0,
							WEIR_PSN_MASK),
	};
	g_ptr_array_add(config->qps, qp);
	if (config->qps->len > 2 * WEIR_OTG_MAX_JOBS)
		weir_otg_refuse(node, "a config can have at most %d QPs", 2 * WEIR_OTG_MAX_JOBS);
	weir_otg_add_name(config, weir_otg_at(node, "qp_name"), WEIR_OTG_QP, qp);
	if (weir_otg_integer(number, 0, 2, WEIR_QPN_MASK) != 0)
		weir_otg_warn(number,
			      "is not applied: weir numbers its QPs, and the metrics say how");
	need_zeros(weir_otg_at(rc, "virtual_address"));
	need_zeros(weir_otg_at(rc, "remote_key"));
}

/* The port's host takes the addresses, and so they must be like a host's endpoints. */
static void give_to_host(const struct weir_otg_node *node, const struct weir_otg_address *address)
{
	struct weir_otg_port *port = address->ethernet->port;
	const struct weir_interface *next = &address->interface;

	if (next->has_fixed_gateway_mac)
		weir_otg_refuse(node, "RoCEv2 does not support a gateway_mac that is given");
	port->roce_address = port->roce_address ?: address;

	const struct weir_interface *first = &port->roce_address->interface;

	if (next->mac != first->mac + port->roce_endpoints || next->tci != first->tci ||
	    weir_ip_offset(&first->address.ip, &next->address.ip) != port->roce_endpoints ||
	    next->address.bits != first->address.bits ||
	    !weir_ip_equal(&next->gateway, &first->gateway))
		weir_otg_refuse(
			node,
			"the RoCEv2 interfaces of port %s must have consecutive MACs and IP "
			"addresses, and one VLAN, prefix and gateway",
			port->name);
	port->roce_endpoints++;
}

static void read_interface(struct weir_otg_config *config, const struct weir_otg_node *node,
			   unsigned int version)
{
	const struct weir_otg_node *name =
		weir_otg_at(node, version == 4 ? "ipv4_name" : "ipv6_name");
	const struct weir_otg_node *mtu = weir_otg_at(node, "ib_mtu");
	struct weir_otg_address *address = weir_otg_find(config, name, WEIR_OTG_ADDRESS);

	if (weir_otg_has_failed(node))
		return;
	if (address->interface.address.ip.version != version || address->pmtu_bytes != 0)
		weir_otg_refuse(name, "must be an IPv%u address that has no RoCEv2 yet", version);
	address->pmtu_bytes = (uint32_t)weir_otg_integer(mtu, 1024, 256, WEIR_MAX_PMTU_BYTES);
	if (!rte_is_power_of_2(address->pmtu_bytes))
		weir_otg_refuse(mtu, "must be 256, 512, 1024, 2048 or 4096");
	if (address->pmtu_bytes + (version == 4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES) +
		    WEIR_UDP_BYTES + WEIR_BTH_BYTES + WEIR_RETH_BYTES + WEIR_IMMEDIATE_BYTES +
		    WEIR_ICRC_BYTES >
	    address->ethernet->port->mtu_bytes)
		weir_otg_refuse(
			mtu, "does not fit, with its headers, in the mtu of port %s, which is %u",
			address->ethernet->port->name, address->ethernet->port->mtu_bytes);
	give_to_host(name, address);
	WEIR_OTG_FOR_EACH(item, weir_otg_at(node, "peers"), WEIR_OTG_MAX_JOBS) {
		struct weir_otg_peer *peer = g_new(struct weir_otg_peer, 1);

		g_ptr_array_add(config->peers, peer);
		if (config->peers->len > 2 * WEIR_OTG_MAX_JOBS)
			weir_otg_refuse(item, "a config can have at most %d peers",
					2 * WEIR_OTG_MAX_JOBS);
		peer->name =
			weir_otg_add_name(config, weir_otg_at(item, "name"), WEIR_OTG_PEER, peer);
		peer->address = address;
		peer->destination =
			weir_otg_ip(weir_otg_need(item, "destination_ip_address"), version);
		WEIR_OTG_FOR_EACH(qp, weir_otg_at(item, "qps"), WEIR_OTG_MAX_JOBS)
			read_qp(config, qp, peer);
	}
}

void weir_otg_read_roce_device(struct weir_otg_config *config, const struct weir_otg_node *rocev2)
{
	WEIR_OTG_FOR_EACH(item, weir_otg_at(rocev2, "ipv4_interfaces"), WEIR_OTG_MAX_ADDRESSES)
		read_interface(config, item, 4);
	WEIR_OTG_FOR_EACH(item, weir_otg_at(rocev2, "ipv6_interfaces"), WEIR_OTG_MAX_ADDRESSES)
		read_interface(config, item, 6);
}

/* The byte of DSCP and ECN that a `cnp`, an `ack` or a `nak` gives. */
static uint8_t read_traffic_class(const struct weir_otg_node *node)
{
	const struct weir_otg_node *dscp =
		weir_otg_choice(node, WEIR_OTG_WORDS("ip_dscp"), 0, NULL);

	return (uint8_t)(weir_otg_integer(weir_otg_at(dscp, "value"), 48, 0, WEIR_DSCPS - 1) << 2 |
			 weir_otg_word(weir_otg_at(node, "ecn_value"), ECN_WORDS, 1));
}

static json_t *read_period(const struct weir_otg_node *node, uint64_t preset_us, uint64_t min_us)
{
	return json_sprintf("%" PRIu64 "us",
			    weir_otg_integer(node, preset_us, min_us, MAX_PERIOD_US));
}

/* Of a percentage of line rate. */
static json_t *read_rate(const struct weir_otg_node *node, double preset, uint64_t speed_bps)
{
	return json_sprintf(
		"%.0fbps",
		fmax(weir_otg_real(node, preset, 0, 100) / 100 * (double)speed_bps, 1000));
}

static json_t *read_dcqcn(const struct weir_otg_node *node, uint64_t speed_bps)
{
	const uint64_t kept = weir_otg_integer(weir_otg_at(node, "alpha_g"), 1019, 1, 1023);
	const uint64_t alpha = weir_otg_integer(weir_otg_at(node, "initial_alpha"), 1023, 1, 1023);
	const uint64_t cut =
		weir_otg_integer(weir_otg_at(node, "maximum_rate_decrement_at_time"), 10, 0, 100);
	const uint64_t count =
		weir_otg_integer(weir_otg_at(node, "rate_increment_byte_counter"), 32767, 1, 32767);
	const uint64_t steps =
		weir_otg_integer(weir_otg_at(node, "rate_increment_threshold"), 25, 1, 31);

	return json_pack(
		"{s:f, s:f, s:f, s:I, s:I, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "g",
		1 - (double)kept / ALPHA_SCALE, "initial_alpha", (double)alpha / ALPHA_SCALE,
		"min_cut_factor", 1 - (double)cut / 100, "increase_bytes",
		(json_int_t)count * BYTE_COUNTER_UNIT, "fast_recovery_steps", (json_int_t)steps,
		"clamp_target", weir_otg_flag(weir_otg_at(node, "clamp_target_rate"), false),
		"alpha_period", read_period(weir_otg_at(node, "alpha_update_period"), 21, 1),
		"cut_interval", read_period(weir_otg_at(node, "rate_reduction_time_period"), 21, 0),
		"increase_period", read_period(weir_otg_at(node, "rate_increment_time"), 250, 1),
		"first_cnp_rate",
		read_rate(weir_otg_at(node, "initial_rate_after_first_cnp"), 0.002, speed_bps),
		"min_rate", read_rate(weir_otg_at(node, "minimum_rate_limmit"), 0.002, speed_bps),
		"additive",
		read_rate(weir_otg_at(node, "additive_increment_rate"), 0.001, speed_bps), "hyper",
		read_rate(weir_otg_at(node, "hyper_increment_rate"), 0.001, speed_bps));
}

/* A port's options, with the model's defaults. */
struct options {
	uint8_t cnp_class; /* DSCP and ECN, as are the next two */
	uint8_t ack_class;
	uint8_t nak_class;
	uint64_t cnp_interval_ps;
	uint64_t timeout_ms;
	uint64_t retries;
	json_t *dcqcn; /* NULL if it is off */
};

/* `port` is NULL for a host that is no port of the config. */
static struct options read_options(const struct weir_otg_port *port,
				   const struct weir_otg_node *root)
{
	const struct weir_otg_node *node = port != NULL && port->roce_options != NULL
						   ? port->roce_options
						   : weir_otg_none(root);
	const struct weir_otg_node *cnp = weir_otg_at(node, "cnp");
	const struct weir_otg_node *dcqcn = weir_otg_at(node, "dcqcn_settings");
	const struct weir_otg_node *rc =
		weir_otg_choice(weir_otg_at(node, "connection_type"),
				WEIR_OTG_WORDS("reliable_connection"), 0, NULL);
	struct options options = {
		.cnp_class = read_traffic_class(cnp),
		.ack_class = read_traffic_class(weir_otg_at(rc, "ack")),
		.nak_class = read_traffic_class(weir_otg_at(rc, "nak")),
		.cnp_interval_ps =
			weir_otg_integer(weir_otg_at(cnp, "cnp_delay_timer"), 55, 0, 255) * WEIR_US,
		.timeout_ms = weir_otg_integer(weir_otg_at(rc, "retransmission_timeout_value"), 1,
					       1, 5369),
		.retries =
			weir_otg_integer(weir_otg_at(rc, "retransmission_retry_count"), 3, 0, 254),
		.dcqcn = read_dcqcn(dcqcn, port != NULL ? port->speed_bps : 0),
	};

	/* The longest that a profile takes. */
	if (!weir_otg_flag(weir_otg_at(rc, "enable_retransmission_timeout"), true))
		options.timeout_ms = MAX_PERIOD_US / 1000;
	if (!weir_otg_flag(weir_otg_at(dcqcn, "enable_dcqcn"), true))
		g_clear_pointer(&options.dcqcn, json_decref);
	return options;
}

static void read_port_options(struct weir_otg_config *config, const struct weir_otg_node *root)
{
	WEIR_OTG_FOR_EACH(item, weir_otg_at(weir_otg_at(root, "options"), "per_port_options"),
			  WEIR_OTG_MAX_PORTS) {
		struct weir_otg_port *port =
			weir_otg_find(config, weir_otg_at(item, "port_name"), WEIR_OTG_PORT);

		WEIR_OTG_FOR_EACH(protocol, weir_otg_at(item, "protocols"), WEIR_OTG_MAX_PORTS) {
			if (port->roce_options != NULL)
				weir_otg_refuse(protocol, "port %s has RoCEv2 options already",
						port->name);
			port->roce_options =
				weir_otg_choice(protocol, WEIR_OTG_WORDS("rocev2"), 0, NULL);
			json_decref(read_options(port, root).dcqcn);
		}
	}
}

static struct weir_rank rank_of(const struct weir_otg_config *config,
				const struct weir_otg_address *address)
{
	const struct weir_otg_port *port = address->ethernet->port;

	return (struct weir_rank){
		config->lab->ports[port->index].node,
		(uint32_t)(address->interface.mac - port->roce_address->interface.mac)};
}

static const struct weir_otg_port *port_of_node(const struct weir_otg_config *config, uint32_t node)
{
	WEIR_OTG_EACH(weir_otg_port, port, config->ports) {
		if (config->lab->ports[port->index].node == node)
			return port;
	}
	return NULL;
}

/* The other end is a RoCEv2 interface of the config, or else a host by its address in the lab. */
static bool find_responder(const struct weir_otg_config *config, const struct weir_ip *ip,
			   struct weir_otg_endpoint *end, struct weir_rank *rank)
{
	WEIR_OTG_EACH(weir_otg_address, address, config->addresses) {
		if (address->pmtu_bytes != 0 && weir_ip_equal(&address->interface.address.ip, ip)) {
			*end = (struct weir_otg_endpoint){
				address->ethernet->port, address->ethernet, address, {0}};
			*rank = rank_of(config, address);
			return true;
		}
	}
	for (uint32_t i = 0; i < config->lab->node_count; i++) {
		const struct weir_node_spec *node = &config->lab->nodes[i];
		const int64_t endpoint =
			node->kind == WEIR_NODE_HOST ? weir_ip_offset(&node->host.ip, ip) : -1;

		if (endpoint < 0 || endpoint >= node->host.endpoints)
			continue;
		*end = (struct weir_otg_endpoint){.port = port_of_node(config, i)};
		*rank = (struct weir_rank){i, (uint32_t)endpoint};
		return end->port == NULL || end->port->roce_address == NULL;
	}
	return false;
}

/* Unless the flow names it, the other end is the QP in the same place of the peer that faces ours.
 */
static const struct weir_otg_qp *find_remote_qp(const struct weir_otg_config *config,
						const struct weir_otg_node *name,
						const struct weir_otg_qp *own,
						const struct weir_otg_endpoint *end)
{
	const char *text = weir_otg_text(name, "");
	const struct weir_otg_qp *named = weir_otg_lookup(config, text, WEIR_OTG_QP);

	WEIR_OTG_EACH(weir_otg_qp, qp, config->qps) {
		if (qp->peer->address == end->address &&
		    (named != NULL ? qp == named : qp->place == own->place) &&
		    weir_ip_equal(&qp->peer->destination,
				  &own->peer->address->interface.address.ip) &&
		    (named != NULL || name->json == NULL || strcmp(text, end->port->name) == 0))
			return qp;
	}
	if (name->json != NULL && (end->port == NULL || strcmp(text, end->port->name) != 0))
		weir_otg_refuse(name,
				"must be the port that has peer %s's destination, or a QP of it "
				"that faces us",
				own->peer->name);
	return NULL;
}

static json_t *rank_json(const struct weir_lab *lab, struct weir_rank rank)
{
	return json_sprintf("%s:%u", lab->nodes[rank.node].name, rank.endpoint);
}

static void read_messages(struct weir_otg_roce_flow *roce, const struct weir_lab *lab,
			  const struct weir_otg_node *node)
{
	enum {
		WRITE,
		SEND,
		READ,
		WRITE_IMMEDIATE,
		SEND_IMMEDIATE
	};
	static const char *const verbs[] = {
		"write", "send", "read", "write_with_immediate", "send_with_immediate", NULL};
	const struct weir_otg_node *size = weir_otg_at(node, "message_size");
	const unsigned int unit = weir_otg_word(weir_otg_at(node, "message_size_unit"),
						WEIR_OTG_WORDS("bytes", "kb", "mb", "gb"), 2);
	unsigned int verb;
	const struct weir_otg_node *chosen =
		weir_otg_choice(weir_otg_at(node, "rocev2_verb"), verbs, WRITE, &verb);

	if (verb >= WRITE_IMMEDIATE)
		need_zeros(weir_otg_at(chosen, "immediate_data"));
	roce->reads = verb == READ;
	roce->message_bytes = weir_otg_integer(size, 1, 1, UINT16_MAX) << 10 * unit;
	if (roce->message_bytes > MAX_MESSAGE_BYTES)
		weir_otg_refuse(size, "a message can have at most 1 gb");
	roce->job = json_pack("{s:s, s:o, s:o, s:I, s:I, s:s, s:b}", "pattern", "incast", "from",
			      rank_json(lab, roce->ranks[roce->reads]), "to",
			      rank_json(lab, roce->ranks[!roce->reads]), "size",
			      (json_int_t)ENDLESS_BYTES, "message", (json_int_t)roce->message_bytes,
			      "verb", verbs[verb % WRITE_IMMEDIATE], "immediate",
			      verb >= WRITE_IMMEDIATE);
}

/* Each port's options apply to what that port does: request, respond, send data or receive it. */
static void settle_transport(struct weir_otg_roce_flow *roce, const struct weir_otg_pair *pair,
			     const struct weir_otg_node *root)
{
	const struct options ends[] = {read_options(pair->tx.port, root),
				       read_options(pair->rx.port, root)};
	const struct options *sender = &ends[roce->reads], *receiver = &ends[!roce->reads];
	const uint32_t pmtu_bytes =
		MIN(pair->tx.address->pmtu_bytes,
		    pair->rx.address != NULL ? pair->rx.address->pmtu_bytes : UINT32_MAX);

	roce->marks = (struct weir_qp_marks){.are_given = true,
					     .ack_class = ends[1].ack_class,
					     .nak_class = ends[1].nak_class,
					     .cnp_class = receiver->cnp_class};
	roce->pmtu_bytes = pmtu_bytes;
	roce->cnp_interval_ps = receiver->cnp_interval_ps;
	roce->timeout_ps = ends[0].timeout_ms * WEIR_MS;
	for (unsigned int end = 0; end < 2; end++) {
		const struct weir_otg_qp *qp =
			end == 1 && roce->remote_qp != NULL ? roce->remote_qp : roce->qp;

		roce->marks.sides[end ^ roce->reads] = (struct weir_side_marks){
			(uint8_t)(qp->dscp << 2 | qp->ecn), qp->source_port, qp->first_psn};
	}
	json_object_set_new(roce->job, "transport",
			    json_pack("{s:s, s:b, s:i, s:o, s:I, s:s, s:O*}", "connect", "cm",
				      "telemetry", false, "pmtu", pmtu_bytes, "timeout",
				      json_sprintf("%" PRIu64 "ms", ends[0].timeout_ms), "retries",
				      (json_int_t)ends[0].retries, "congestion",
				      sender->dcqcn != NULL ? "dcqcn" : "none", "dcqcn",
				      sender->dcqcn));
	json_decref(ends[0].dcqcn);
	json_decref(ends[1].dcqcn);
}

static void read_flow(struct weir_otg_config *config, const struct weir_otg_node *node,
		      const struct weir_otg_port *port)
{
	const struct weir_otg_node *tx = weir_otg_at(node, "tx_endpoint");
	const struct weir_otg_qp *qp = weir_otg_find(config, tx, WEIR_OTG_QP);

	if (qp == NULL)
		return;

	const struct weir_otg_address *address = qp->peer->address;
	struct weir_otg_flow *flow = g_new0(struct weir_otg_flow, 1);
	struct weir_otg_roce_flow *roce = flow->roce = g_new0(struct weir_otg_roce_flow, 1);
	struct weir_otg_pair pair = {.tx = {port, address->ethernet, address}};
	char text[WEIR_IP_TEXT_BYTES];

	flow->name = weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_FLOW, flow);
	flow->pairs = g_array_new(false, false, sizeof(pair));
	g_ptr_array_add(config->flows, flow);
	roce->qp = qp;
	roce->ranks[0] = rank_of(config, address);
	if (address->ethernet->port != port)
		weir_otg_refuse(tx, "is not on port %s", port->name);
	if (!find_responder(config, &qp->peer->destination, &pair.rx, &roce->ranks[1]))
		weir_otg_refuse(tx,
				"its destination %s is neither a RoCEv2 interface of the config "
				"nor a host of the lab",
				weir_ip_format(&qp->peer->destination, text));
	else if (pair.rx.port == port)
		weir_otg_refuse(tx, "its destination is on the same port");
	g_array_append_val(flow->pairs, pair);
	weir_otg_check_job_count(config, node);
	roce->remote_qp = find_remote_qp(config, weir_otg_at(node, "rx_endpoint"), qp, &pair.rx);
	if (weir_otg_has_failed(node))
		return;
	read_messages(roce, config->lab, node);
	if (roce->reads && pair.rx.port == NULL)
		weir_otg_refuse(node, "a read needs its destination to be on a port of the config");
	settle_transport(roce, &pair, node);
}

static void read_tx_port(struct weir_otg_config *config, const struct weir_otg_node *node)
{
	const struct weir_otg_node *name = weir_otg_at(node, "port_name");
	struct weir_otg_port *port = weir_otg_find(config, name, WEIR_OTG_PORT);
	const struct weir_otg_node *target = weir_otg_choice(
		weir_otg_at(node, "transmit_type"), WEIR_OTG_WORDS("target_line_rate"), 0, NULL);

	if (port == NULL)
		return;
	if (port->roce_percent != 0)
		weir_otg_refuse(name, "port %s has its RoCEv2 flows already", port->name);
	port->roce_percent =
		(unsigned int)weir_otg_integer(weir_otg_at(target, "value"), 98, 1, 100);
	WEIR_OTG_EACH(weir_otg_flow, flow, config->flows) {
		if (port->roce_percent < 100 && flow->roce == NULL &&
		    weir_otg_pair_of(flow, 0)->tx.port == port)
			weir_otg_warn(target, "limits all that port %s sends, and so flow %s too",
				      port->name, flow->name);
	}
	WEIR_OTG_FOR_EACH(flow, weir_otg_at(target, "flows"), WEIR_OTG_MAX_JOBS)
		read_flow(config, flow, port);
}

void weir_otg_read_roce_flows(struct weir_otg_config *config, const struct weir_otg_node *root)
{
	const struct weir_otg_node *groups = weir_otg_choice(weir_otg_at(root, "stateful_flows"),
							     WEIR_OTG_WORDS("rocev2"), 0, NULL);

	read_port_options(config, root);
	WEIR_OTG_FOR_EACH(group, groups, WEIR_OTG_MAX_PORTS) {
		WEIR_OTG_FOR_EACH(port, weir_otg_at(group, "tx_ports"), WEIR_OTG_MAX_PORTS)
			read_tx_port(config, port);
	}
}
