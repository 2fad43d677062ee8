/* SPDX-License-Identifier: BSD-3-Clause */
/* One of a config's `flows`: its endpoints, size, rate, duration and metrics. */
#include <math.h>

#include "otg/config.h"
#include "spec/stream_frames.h"
#include "wire/payload.h"

#define MIN_SIZE (WEIR_MIN_FRAME_BYTES + WEIR_FCS_BYTES)
#define PREAMBLE_BYTES 8
#define GAP_BYTES 12
#define MAX_SIZES 64
#define LONGEST_S (30.0 * 24 * 3600)

static uint64_t speed_of(const struct weir_otg_flow *flow)
{
	return weir_otg_pair_of(flow, 0)->tx.port->speed_bps;
}

static struct weir_otg_endpoint read_endpoint(const struct weir_otg_config *config,
					      const struct weir_otg_node *name)
{
	const char *text = weir_otg_text(name, "");
	const struct weir_otg_endpoint *routes = weir_otg_lookup(config, text, WEIR_OTG_ROUTES);
	struct weir_otg_endpoint end = {.address = weir_otg_lookup(config, text, WEIR_OTG_ADDRESS)};

	if (routes != NULL)
		return *routes;
	end.ethernet = end.address != NULL ? end.address->ethernet
					   : weir_otg_lookup(config, text, WEIR_OTG_ETHERNET);
	if (end.ethernet == NULL)
		weir_otg_refuse(name,
				"the config has no Ethernet interface, IP address or routes named "
				"\"%.100s\"",
				text);
	else
		end.port = end.ethernet->port;
	return end;
}

static void read_device_pairs(struct weir_otg_flow *flow, const struct weir_otg_config *config,
			      const struct weir_otg_node *device)
{
	const struct weir_otg_node *tx_names = weir_otg_need(device, "tx_names");
	const struct weir_otg_node *rx_names = weir_otg_need(device, "rx_names");
	const size_t senders = json_array_size(tx_names->json);
	const size_t receivers = json_array_size(rx_names->json);
	const bool is_mesh =
		weir_otg_word(weir_otg_at(device, "mode"), WEIR_OTG_WORDS("one_to_one", "mesh"), 1);
	const size_t count = is_mesh ? senders * receivers : senders;

	weir_otg_only(weir_otg_at(device, "bidirectional"), false);
	if (!is_mesh && senders != receivers)
		weir_otg_refuse(device, "one_to_one needs as many rx_names as tx_names");
	if (count == 0 || count > WEIR_OTG_MAX_JOBS)
		weir_otg_refuse(device, "must have 1 to %d pairs of endpoints", WEIR_OTG_MAX_JOBS);
	for (size_t i = 0; i < count; i++) {
		const struct weir_otg_node *tx =
			weir_otg_item(tx_names, is_mesh ? i / receivers : i, count);
		const struct weir_otg_node *rx =
			weir_otg_item(rx_names, is_mesh ? i % receivers : i, count);

		if (tx == NULL || rx == NULL)
			return;

		const struct weir_otg_pair pair = {read_endpoint(config, tx),
						   read_endpoint(config, rx)};

		if (pair.tx.port == pair.rx.port)
			weir_otg_refuse(rx, "is on the port that sends to it");
		g_array_append_val(flow->pairs, pair);
	}
}

static void read_endpoints(struct weir_otg_flow *flow, const struct weir_otg_config *config,
			   const struct weir_otg_node *tx_rx)
{
	unsigned int is_device;
	const struct weir_otg_node *chosen =
		weir_otg_choice(tx_rx, WEIR_OTG_WORDS("port", "device"), 0, &is_device);

	if (is_device) {
		read_device_pairs(flow, config, chosen);
		return;
	}

	const struct weir_otg_node *rx_name = weir_otg_at(chosen, "rx_name");
	struct weir_otg_pair pair = {
		.tx.port = weir_otg_find(config, weir_otg_at(chosen, "tx_name"), WEIR_OTG_PORT)};

	if (rx_name->json != NULL)
		pair.rx.port = weir_otg_find(config, rx_name, WEIR_OTG_PORT);
	WEIR_OTG_FOR_EACH(name, weir_otg_at(chosen, "rx_names"), WEIR_OTG_MAX_PORTS) {
		const struct weir_otg_port *port = weir_otg_find(config, name, WEIR_OTG_PORT);

		if (pair.rx.port != NULL && pair.rx.port != port)
			weir_otg_refuse(name, "more than one receiving port is not supported");
		pair.rx.port = port;
	}
	g_array_append_val(flow->pairs, pair);
}

static void read_metrics(struct weir_otg_flow *flow, const struct weir_otg_node *metrics)
{
	const struct weir_otg_node *latency = weir_otg_at(metrics, "latency");
	const bool is_enabled = weir_otg_flag(weir_otg_at(metrics, "enable"), false);
	unsigned int is_by_count;
	const struct weir_otg_node *ratio =
		weir_otg_choice(weir_otg_at(metrics, "rx_tx_ratio"),
				WEIR_OTG_WORDS("value", "rx_count"), 0, &is_by_count);

	/* A pause frame ends at the next port, and has no payload to know it by. */
	flow->is_tracked =
		is_enabled && weir_otg_pair_of(flow, 0)->rx.port != NULL && !flow->packet.is_pause;
	if (flow->is_tracked &&
	    weir_otg_pair_of(flow, 0)->rx.port == weir_otg_pair_of(flow, 0)->tx.port)
		weir_otg_refuse(metrics,
				"are not supported for a flow that returns to its own port");
	if (is_enabled && !flow->is_tracked && !flow->packet.is_pause)
		weir_otg_warn(
			metrics,
			"only what is sent is counted, since the flow names no receiving port");
	flow->has_loss = weir_otg_flag(weir_otg_at(metrics, "loss"), false) && flow->is_tracked;
	flow->has_timestamps =
		weir_otg_flag(weir_otg_at(metrics, "timestamps"), false) && flow->is_tracked;
	flow->has_latency =
		weir_otg_flag(weir_otg_at(latency, "enable"), false) && flow->is_tracked;
	flow->is_cut_through = weir_otg_word(weir_otg_at(latency, "mode"),
					     WEIR_OTG_WORDS("store_forward", "cut_through"), 0);
	flow->rx_tx_ratio = is_by_count ? 1 : weir_otg_real(ratio, 1, 1e-6, 1e6);
	weir_otg_only(weir_otg_at(weir_otg_at(metrics, "predefined_metric_tags"), "rx_name"),
		      false);
}

static void read_payload(const struct weir_otg_node *payload)
{
	const struct weir_otg_node *fixed =
		weir_otg_choice(payload, WEIR_OTG_WORDS("fixed"), 0, NULL);
	const struct weir_otg_node *pattern = weir_otg_at(fixed, "pattern");
	const char *digits = weir_otg_text(pattern, "");

	weir_otg_flag(weir_otg_at(fixed, "repeat"), true);
	if (digits[strspn(digits, "0x")] != '\0')
		weir_otg_refuse(pattern,
				"only zeros are supported; a custom header can carry other bytes");
}

/* Bytes count at the speed of the flow's first port. */
static uint64_t read_time(const struct weir_otg_flow *flow, const struct weir_otg_node *node,
			  double preset_bytes)
{
	const double unit_s[] = {8.0 / (double)speed_of(flow), 1e-9, 1e-6};
	const double presets[] = {preset_bytes, 8 * preset_bytes, 8e-3 * preset_bytes};
	unsigned int unit;
	const struct weir_otg_node *value = weir_otg_choice(
		node, WEIR_OTG_WORDS("bytes", "nanoseconds", "microseconds"), 0, &unit);

	return (uint64_t)round(weir_otg_real(value, presets[unit], 0, LONGEST_S / unit_s[unit]) *
			       unit_s[unit] * WEIR_S);
}

static void read_duration(struct weir_otg_flow *flow, const struct weir_otg_node *duration)
{
	enum {
		CONTINUOUS,
		PACKETS,
		SECONDS,
		BURST
	};
	unsigned int kind;
	const struct weir_otg_node *chosen = weir_otg_choice(
		duration, WEIR_OTG_WORDS("continuous", "fixed_packets", "fixed_seconds", "burst"),
		CONTINUOUS, &kind);

	flow->duration_ps = WEIR_NEVER;
	flow->gap_bytes = (uint32_t)weir_otg_integer(weir_otg_at(chosen, "gap"), GAP_BYTES,
						     GAP_BYTES, UINT32_MAX);
	if (kind != BURST)
		flow->delay_ps = read_time(flow, weir_otg_at(chosen, "delay"), 0);
	if (kind == PACKETS || kind == BURST)
		flow->frames = weir_otg_integer(weir_otg_at(chosen, "packets"), 1, 1, UINT32_MAX);
	if (kind == SECONDS)
		flow->duration_ps = (uint64_t)round(
			weir_otg_real(weir_otg_at(chosen, "seconds"), 1, 1e-9, LONGEST_S) * WEIR_S);
	if (kind != BURST)
		return;
	flow->burst_frames = (uint32_t)flow->frames;
	flow->frames *= weir_otg_integer(weir_otg_at(chosen, "bursts"), 0, 0, INT32_MAX);
	flow->burst_gap_ps = read_time(flow, weir_otg_at(chosen, "inter_burst_gap"), GAP_BYTES);
	if (flow->burst_frames % flow->pairs->len != 0)
		weir_otg_refuse(
			chosen,
			"its packets must be a multiple of the flow's %u pairs of endpoints",
			flow->pairs->len);
}

/* Checks a size with its FCS, and returns it without. */
static json_int_t check_size(const struct weir_otg_flow *flow, const struct weir_otg_node *node,
			     uint64_t size)
{
	const uint32_t header_bytes = flow->packet.bytes->len;
	const uint32_t own_bytes = (flow->is_tracked ? WEIR_SIGNATURE_BYTES : 0) +
				   (flow->has_latency ? WEIR_STAMP_BYTES : 0);
	const uint32_t fcs_bytes = WEIR_FCS_BYTES * (1 + flow->packet.inner_frames);

	if (size < header_bytes + own_bytes + fcs_bytes)
		weir_otg_refuse(
			node,
			"%u bytes are too few: the headers take %u, the flow's metrics %u, and the "
			"FCS %u",
			(unsigned int)size, header_bytes, own_bytes, fcs_bytes);
	for (unsigned int i = 0; i < flow->pairs->len; i++) {
		const struct weir_otg_port *port = weir_otg_pair_of(flow, i)->tx.port;
		const uint32_t most = port->mtu_bytes + WEIR_ETHER_BYTES + WEIR_FCS_BYTES +
				      (flow->packet.tags > 0 ? WEIR_VLAN_BYTES : 0);

		if (size > most)
			weir_otg_refuse(node, "%u bytes are too many: the mtu of port %s allows %u",
					(unsigned int)size, port->name, most);
	}
	return (json_int_t)size - WEIR_FCS_BYTES;
}

static json_int_t read_size(const struct weir_otg_flow *flow, const struct weir_otg_node *node,
			    uint64_t preset)
{
	return check_size(flow, node, weir_otg_integer(node, preset, MIN_SIZE, UINT16_MAX));
}

/* The model's mixes, in the order of read_mix()'s words. */
static const struct share {
	uint16_t size;
	double weight;
} mixes[][5] = {
	{{64, 7}, {570, 4}, {1518, 1}},
	{{90, 58.67}, {92, 2}, {594, 23.66}, {1418, 15.67}},
	{{60, 58.67}, {496, 2}, {594, 23.66}, {1518, 15.67}},
	{{58, 58.67}, {62, 2}, {594, 23.66}, {1518, 15.67}},
	{{90, 58.67}, {92, 2}, {594, 23.66}, {1518, 15.67}},
};

static void read_mix(const struct weir_otg_flow *flow, const struct weir_otg_node *pairs,
		     struct weir_otg_load *load)
{
	unsigned int is_custom;
	const struct weir_otg_node *chosen =
		weir_otg_choice(pairs, WEIR_OTG_WORDS("predefined", "custom"), 0, &is_custom);
	json_t *sizes = json_array(), *weights = json_array();
	double total = 0, bytes = 0;

	load->sizes = json_pack("{s:o, s:o}", "sizes", sizes, "weights", weights);
	if (is_custom) {
		WEIR_OTG_FOR_EACH(pair, chosen, MAX_SIZES) {
			const json_int_t size =
				read_size(flow, weir_otg_at(pair, "size"), MIN_SIZE);
			const double weight = weir_otg_real(weir_otg_at(pair, "weight"), 1, 0, 1e6);

			if (weight > 0) {
				json_array_append_new(sizes, json_integer(size));
				json_array_append_new(weights, json_real(weight));
			}
		}
	} else {
		const struct share *share =
			mixes[weir_otg_word(chosen,
					    WEIR_OTG_WORDS("imix", "ipsec_imix", "ipv6_imix",
							   "standard_imix", "tcp_imix"),
					    0)];

		if (share->size < MIN_SIZE)
			weir_otg_warn(chosen, "its frames of under %d bytes are padded to that",
				      MIN_SIZE);
		for (; share->size != 0; share++) {
			json_array_append_new(
				sizes,
				json_integer(check_size(flow, chosen, MAX(share->size, MIN_SIZE))));
			json_array_append_new(weights, json_real(share->weight));
		}
	}
	for (size_t i = 0; i < json_array_size(sizes); i++) {
		const double weight = json_real_value(json_array_get(weights, i));

		total += weight;
		bytes += weight * json_number_value(json_array_get(sizes, i));
	}
	if (total > 0)
		load->mean_bytes = bytes / total + WEIR_FCS_BYTES;
	else
		weir_otg_refuse(chosen, "needs a size with a weight above 0");
}

static void read_sizes(const struct weir_otg_flow *flow, const struct weir_otg_node *size,
		       struct weir_otg_load *load)
{
	enum {
		FIXED,
		INCREMENT,
		RANDOM,
		MIX
	};
	unsigned int kind;
	const struct weir_otg_node *chosen = weir_otg_choice(
		size, WEIR_OTG_WORDS("fixed", "increment", "random", "weight_pairs"), FIXED, &kind);

	if (kind == MIX) {
		read_mix(flow, chosen, load);
	} else if (kind == FIXED) {
		const json_int_t bytes = read_size(flow, chosen, MIN_SIZE);

		load->sizes = json_pack("{s:I}", "frame", bytes);
		load->mean_bytes = (double)(bytes + WEIR_FCS_BYTES);
	} else {
		const json_int_t min = read_size(
			flow, weir_otg_at(chosen, kind == RANDOM ? "min" : "start"), MIN_SIZE);
		const json_int_t max =
			read_size(flow, weir_otg_at(chosen, kind == RANDOM ? "max" : "end"), 1518);
		const json_int_t step =
			kind == RANDOM ? 1
				       : (json_int_t)weir_otg_integer(weir_otg_at(chosen, "step"),
								      1, 1, WEIR_MAX_FRAME_BYTES);

		if (max < min)
			weir_otg_refuse(chosen, "its largest size is below its smallest");
		load->sizes = json_pack("{s:{s:I, s:I, s:o}}", "sizes", "min", min, "max", max,
					kind == RANDOM ? "random" : "step",
					kind == RANDOM ? json_true() : json_integer(step));
		load->mean_bytes = (double)(min + max - (max - min) % step) / 2 + WEIR_FCS_BYTES;
	}
}

struct weir_otg_load weir_otg_load_read(const struct weir_otg_flow *flow,
					const struct weir_otg_node *size,
					const struct weir_otg_node *rate)
{
	enum {
		PPS,
		BPS,
		KBPS,
		MBPS,
		GBPS,
		PERCENTAGE
	};
	struct weir_otg_load load = {.mean_bytes = MIN_SIZE};
	unsigned int unit;
	const struct weir_otg_node *value = weir_otg_choice(
		rate, WEIR_OTG_WORDS("pps", "bps", "kbps", "mbps", "gbps", "percentage"), PPS,
		&unit);

	read_sizes(flow, size, &load);

	const double wire_bytes = load.mean_bytes + PREAMBLE_BYTES + GAP_BYTES;
	const double speed_bps = (double)speed_of(flow);
	const double unit_bps[] = {8 * wire_bytes, 1, 1e3, 1e6, 1e9, speed_bps / 100};
	const uint64_t presets[] = {1000, 1000000000, 1000000, 1000, 1};

	load.wire_bps =
		unit_bps[unit] *
		(unit == PERCENTAGE ? weir_otg_real(value, 100, 1e-9, 100)
				    : (double)weir_otg_integer(value, presets[unit], 1, INT64_MAX));
	/* A port sends the share of the flow that its pairs have. */
	for (unsigned int i = 0; i < flow->pairs->len && !weir_otg_has_failed(rate); i++) {
		const struct weir_otg_port *port = weir_otg_pair_of(flow, i)->tx.port;
		double port_bps = 0;

		for (unsigned int k = 0; k < flow->pairs->len; k++)
			port_bps += weir_otg_pair_of(flow, k)->tx.port == port
					    ? load.wire_bps / flow->pairs->len
					    : 0;
		if (weir_otg_is_too_fast(port, port_bps))
			weir_otg_refuse(value, "needs %.6g Gb/s on the wire, and port %s has %g",
					port_bps / 1e9, port->name, (double)port->speed_bps / 1e9);
	}
	if (flow->gap_bytes > GAP_BYTES)
		load.wire_bps =
			fmin(load.wire_bps,
			     speed_bps * wire_bytes / (wire_bytes + flow->gap_bytes - GAP_BYTES));
	return load;
}

static struct weir_otg_flow *read_flow(const struct weir_otg_config *config,
				       const struct weir_otg_node *node)
{
	struct weir_otg_flow *flow = g_new0(struct weir_otg_flow, 1);
	const struct weir_otg_node *packet = weir_otg_at(node, "packet");

	flow->json = json_incref(node->json);
	flow->pairs = g_array_new(false, false, sizeof(struct weir_otg_pair));
	read_endpoints(flow, config, weir_otg_need(node, "tx_rx"));
	weir_otg_packet_read(&flow->packet, packet);
	if (weir_otg_has_failed(node))
		return flow;
	if (flow->pairs->len > 1 && !weir_otg_packet_can_be_dealt(&flow->packet))
		weir_otg_refuse(
			packet,
			"with several pairs of endpoints, a field's count is at most 65536");
	read_payload(weir_otg_at(node, "payload"));
	read_metrics(flow, weir_otg_at(node, "metrics"));
	read_duration(flow, weir_otg_at(node, "duration"));
	flow->load = weir_otg_load_read(flow, weir_otg_at(node, "size"), weir_otg_at(node, "rate"));
	return flow;
}

void weir_otg_flow_free(void *data)
{
	struct weir_otg_flow *flow = data;

	if (flow->roce != NULL)
		json_decref(flow->roce->job);
	g_free(flow->roce);
	json_decref(flow->json);
	json_decref(flow->load.sizes);
	weir_otg_packet_free(&flow->packet);
	g_array_unref(flow->pairs);
	g_free(flow);
}

void weir_otg_check_job_count(const struct weir_otg_config *config,
			      const struct weir_otg_node *node)
{
	uint64_t jobs = 0, values = 0;

	WEIR_OTG_EACH(weir_otg_flow, flow, config->flows) {
		jobs += flow->pairs->len;
		if (flow->roce == NULL)
			values += weir_otg_packet_count_values(&flow->packet, flow->pairs->len);
	}
	if (jobs > WEIR_OTG_MAX_JOBS)
		weir_otg_refuse(
			node, "a config can have at most %d flows, counting each pair of endpoints",
			WEIR_OTG_MAX_JOBS);
	if (values > WEIR_OTG_MAX_VALUES)
		weir_otg_refuse(node, "a config's fields can list at most %d values in all",
				WEIR_OTG_MAX_VALUES);
}

void weir_otg_add_flow(struct weir_otg_config *config, const struct weir_otg_node *node)
{
	struct weir_otg_flow *flow = read_flow(config, node);

	flow->name = weir_otg_add_name(config, weir_otg_at(node, "name"), WEIR_OTG_FLOW, flow);
	g_ptr_array_add(config->flows, flow);
	weir_otg_check_job_count(config, node);
}
