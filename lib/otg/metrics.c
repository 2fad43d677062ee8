/* SPDX-License-Identifier: BSD-3-Clause */
/* The route that answers with the metrics of ports, flows, LLDP and RoCEv2. */
#include <inttypes.h>
#include <math.h>

#include "base/macros.h"
#include "live/change.h"
#include "otg/state.h"
#include "stats/snapshot.h"

#define MAX_COLUMNS 64
#define NS_PER_S 1000000000

static void put_count(json_t *row, const char *key, uint64_t count)
{
	json_object_set_new(row, key, json_integer((json_int_t)count));
}

static void put_real(json_t *row, const char *key, double value)
{
	json_object_set_new(row, key, json_real(value));
}

/* Leaves out NULL. */
static void put_text(json_t *row, const char *key, const char *text)
{
	if (text != NULL)
		json_object_set_new(row, key, json_string(text));
}

static json_t *add_row(json_t *rows, const char *key, const char *name)
{
	json_t *row = json_object();

	put_text(row, key, name);
	json_array_append_new(rows, row);
	return row;
}

static uint64_t unix_ns(const struct weir_otg *otg, uint64_t lab_ps)
{
	return otg->live->worker_control.clock.start_ns + lab_ps / WEIR_NS;
}

static struct weir_otg_counts port_counts(const struct weir_otg *otg,
					  const struct weir_snapshot *snapshot, uint32_t index)
{
	const struct weir_port_counters *now = &snapshot->ports[index].counters;
	const struct weir_port_counters *cleared = &otg->ports[index].cleared;
	const uint64_t tx_frames = now->tx_frames - cleared->tx_frames;
	const uint64_t rx_frames = now->rx_frames - cleared->rx_frames;

	return (struct weir_otg_counts){
		tx_frames, rx_frames,
		now->tx_bytes - cleared->tx_bytes + WEIR_FCS_BYTES * tx_frames,
		now->rx_bytes - cleared->rx_bytes + WEIR_FCS_BYTES * rx_frames};
}

/* The payload that a RoCEv2 flow has sent, each byte once, and how many whole messages that is. */
static uint64_t sent_payload(const struct weir_otg_flow *flow, uint64_t *messages)
{
	const struct weir_traffic_counters *counters = &flow->transmit->totals.counters;
	const uint64_t frames = counters->data_tx_frames - counters->retransmitted_frames;
	const uint64_t message_frames =
		WEIR_DIV_CEIL(flow->roce->message_bytes, flow->roce->pmtu_bytes);

	*messages = frames / message_frames;
	return *messages * flow->roce->message_bytes +
	       frames % message_frames * flow->roce->pmtu_bytes;
}

/* The bytes of a RoCEv2 flow are its payload. */
static struct weir_otg_counts flow_counts(const struct weir_otg_flow *flow)
{
	const struct weir_otg_totals *totals = &flow->transmit->totals;
	const uint64_t tx_frames = totals->counters.data_tx_frames;
	const uint64_t rx_frames = totals->counters.data_rx_frames;
	uint64_t messages;

	if (flow->roce != NULL)
		return (struct weir_otg_counts){tx_frames, rx_frames, sent_payload(flow, &messages),
						totals->counters.delivered_bytes};
	return (struct weir_otg_counts){tx_frames, rx_frames,
					totals->bytes.tx_bytes + WEIR_FCS_BYTES * tx_frames,
					totals->bytes.rx_bytes + WEIR_FCS_BYTES * rx_frames};
}

static void sample(struct weir_otg_rates *rates, struct weir_otg_counts now, uint64_t now_ps)
{
	const double passed_s = weir_seconds(weir_time_before(now_ps, rates->sampled_ps));

	if (passed_s == 0)
		return;
	*rates = (struct weir_otg_rates){
		.sample = now,
		.sampled_ps = now_ps,
		.tx_frames = (double)(now.tx_frames - rates->sample.tx_frames) / passed_s,
		.rx_frames = (double)(now.rx_frames - rates->sample.rx_frames) / passed_s,
		.tx_bytes = (double)(now.tx_bytes - rates->sample.tx_bytes) / passed_s,
		.rx_bytes = (double)(now.rx_bytes - rates->sample.rx_bytes) / passed_s,
	};
}

void weir_otg_sample_rates(struct weir_otg *otg)
{
	struct weir_snapshot snapshot;

	if (otg->config->ports->len == 0)
		return;
	weir_otg_read_ports(otg, &snapshot);
	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports)
		sample(&otg->ports[port->index].rates, port_counts(otg, &snapshot, port->index),
		       snapshot.ports[port->index].time_ps);
	weir_snapshot_free(&snapshot);

	const uint64_t now_ps = weir_otg_read_faults(otg);

	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		struct weir_error why;

		sample(&flow->transmit->rates, flow_counts(flow), now_ps);
		if (!flow->transmit->was_found_invalid &&
		    weir_otg_check_shortfall(otg, flow, &why) != 0) {
			flow->transmit->was_found_invalid = true;
			weir_live_notice(otg->live, "OTG: %s", why.text);
		}
	}
}

static bool is_transmitting(const struct weir_otg *otg, const struct weir_otg_port *port)
{
	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
		for (unsigned int i = 0; i < flow->pairs->len; i++) {
			if (weir_otg_pair_of(flow, i)->tx.port == port && weir_otg_is_sending(flow))
				return true;
		}
	}
	return false;
}

static void add_ports(struct weir_otg *otg, GPtrArray *ports, json_t *rows)
{
	struct weir_snapshot snapshot;

	weir_otg_read_ports(otg, &snapshot);
	WEIR_OTG_EACH(weir_otg_port, port, ports) {
		const struct weir_otg_port_state *state = &otg->ports[port->index];
		const struct weir_otg_counts counts = port_counts(otg, &snapshot, port->index);
		json_t *row = add_row(rows, "name", port->name);

		put_text(row, "location", port->location);
		put_text(row, "link", weir_live_link_is_up(otg->live, port->index) ? "up" : "down");
		put_text(row, "capture", state->is_capturing ? "started" : "stopped");
		put_text(row, "transmit", is_transmitting(otg, port) ? "started" : "stopped");
		put_count(row, "frames_tx", counts.tx_frames);
		put_count(row, "frames_rx", counts.rx_frames);
		put_count(row, "bytes_tx", counts.tx_bytes);
		put_count(row, "bytes_rx", counts.rx_bytes);
		put_real(row, "frames_tx_rate", state->rates.tx_frames);
		put_real(row, "frames_rx_rate", state->rates.rx_frames);
		put_real(row, "bytes_tx_rate", state->rates.tx_bytes);
		put_real(row, "bytes_rx_rate", state->rates.rx_bytes);
		put_count(row, "last_change",
			  unix_ns(otg, otg->live->link_states[port->index].changed_ps));
		put_count(row, "speed", port->speed_bps / 8000);
	}
	weir_snapshot_free(&snapshot);
}

/* `way` is "tx" or "rx". */
static void put_direction(json_t *row, const char *way, uint64_t frames, uint64_t bytes,
			  double frame_rate, double byte_rate)
{
	const double gap_bytes = WEIR_FRAME_OVERHEAD_BYTES - WEIR_FCS_BYTES;
	const struct {
		const char *before, *after;
		json_t *value;
	} figures[] = {
		{"frames_", "", json_integer((json_int_t)frames)},
		{"bytes_", "", json_integer((json_int_t)bytes)},
		{"frames_", "_rate", json_real(frame_rate)},
		{"", "_l1_rate_bps", json_real(8 * (byte_rate + gap_bytes * frame_rate))},
		{"", "_rate_bytes", json_real(byte_rate)},
		{"", "_rate_bps", json_real(8 * byte_rate)},
		{"", "_rate_kbps", json_real(8e-3 * byte_rate)},
		{"", "_rate_mbps", json_real(8e-6 * byte_rate)},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
		g_autofree char *key = g_strconcat(figures[i].before, way, figures[i].after, NULL);

		json_object_set_new(row, key, figures[i].value);
	}
}

/* NULL unless all of the flow's pairs have the same port at that end. */
static const char *port_name(const struct weir_otg_flow *flow, bool receives)
{
	const struct weir_otg_port *port = NULL;

	for (unsigned int i = 0; i < flow->pairs->len; i++) {
		const struct weir_otg_pair *pair = weir_otg_pair_of(flow, i);

		if (i > 0 && port != (receives ? pair->rx : pair->tx).port)
			return NULL;
		port = (receives ? pair->rx : pair->tx).port;
	}
	return port != NULL ? port->name : NULL;
}

static void add_flow(const struct weir_otg *otg, const struct weir_otg_flow *flow, json_t *rows)
{
	const struct weir_otg_totals *totals = &flow->transmit->totals;
	const struct weir_otg_rates *rates = &flow->transmit->rates;
	const struct weir_otg_counts counts = flow_counts(flow);
	const double expected = flow->rx_tx_ratio * (double)counts.tx_frames;
	json_t *row = add_row(rows, "name", flow->name);

	put_text(row, "port_tx", port_name(flow, false));
	put_text(row, "port_rx", port_name(flow, true));
	put_text(row, "transmit",
		 flow->transmit->is_paused     ? "paused"
		 : flow->transmit->was_sending ? "started"
					       : "stopped");
	put_direction(row, "tx", counts.tx_frames, counts.tx_bytes, rates->tx_frames,
		      rates->tx_bytes);
	if (flow->is_tracked || flow->packet.is_pause)
		put_direction(row, "rx", counts.rx_frames, counts.rx_bytes, rates->rx_frames,
			      rates->rx_bytes);
	if (flow->has_loss)
		put_real(row, "loss",
			 expected > 0
				 ? fmax(100 * (expected - (double)counts.rx_frames) / expected, 0)
				 : 0);
	if (flow->has_timestamps && counts.rx_frames > 0)
		json_object_set_new(row, "timestamps",
				    json_pack("{s:f, s:f}", "first_timestamp_ns",
					      (double)unix_ns(otg, totals->first_data_ps),
					      "last_timestamp_ns",
					      (double)unix_ns(otg, totals->last_data_ps)));
	if (flow->has_latency && totals->latencies > 0)
		json_object_set_new(
			row, "latency",
			json_pack("{s:f, s:f, s:f}", "minimum_ns",
				  (double)totals->min_latency_ps / WEIR_NS, "maximum_ns",
				  (double)totals->max_latency_ps / WEIR_NS, "average_ns",
				  totals->latency_sum_ps / (double)totals->latencies / WEIR_NS));
}

static void add_flows(struct weir_otg *otg, GPtrArray *flows, json_t *rows)
{
	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (flow->roce == NULL)
			add_flow(otg, flow, rows);
	}
}

static void add_lldp(struct weir_otg *otg, GPtrArray *ports, json_t *rows)
{
	struct weir_snapshot snapshot;

	weir_otg_read_ports(otg, &snapshot);
	WEIR_OTG_EACH(weir_otg_port, port, ports) {
		const struct weir_port_counters *now = &snapshot.ports[port->index].counters;
		const struct weir_port_counters *cleared = &otg->ports[port->index].cleared;

		if (port->lldp_name == NULL)
			continue;

		json_t *row = add_row(rows, "name", port->lldp_name);

		put_count(row, "frames_tx", now->lldp_tx_frames - cleared->lldp_tx_frames);
		put_count(row, "frames_rx", now->lldp_rx_frames - cleared->lldp_rx_frames);
	}
	weir_snapshot_free(&snapshot);
}

static void put_timestamp(const struct weir_otg *otg, json_t *row, const char *key, uint64_t lab_ps)
{
	const uint64_t ns = unix_ns(otg, lab_ps);
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((int64_t)(ns / NS_PER_S));
	g_autofree char *seconds = g_date_time_format(time, "%FT%T");

	json_object_set_new(row, key, json_sprintf("%s.%09" PRIu64 "Z", seconds, ns % NS_PER_S));
}

static void put_arrivals(const struct weir_otg *otg, const struct weir_otg_totals *totals,
			 json_t *row)
{
	if (totals->counters.data_rx_frames == 0)
		return;
	put_timestamp(otg, row, "first_timestamp", totals->first_data_ps);
	put_timestamp(otg, row, "last_timestamp", totals->last_data_ps);
	put_count(row, "flow_completion_time",
		  weir_time_before(totals->last_data_ps, totals->first_data_ps) / WEIR_MS);
	if (totals->latencies == 0)
		return;
	put_count(row, "min_latency", totals->min_latency_ps / WEIR_NS);
	put_count(row, "max_latency", totals->max_latency_ps / WEIR_NS);
	put_count(row, "avg_latency",
		  (uint64_t)(totals->latency_sum_ps / (double)totals->latencies) / WEIR_NS);
}

static void add_qp(const struct weir_otg *otg, const struct weir_otg_flow *flow, json_t *rows)
{
	const struct weir_otg_transmit *transmit = flow->transmit;
	const struct weir_traffic_counters *counters = &transmit->totals.counters;
	const struct weir_otg_peer *peer = flow->roce->qp->peer;
	const struct weir_otg_counts counts = flow_counts(flow);
	json_t *row = add_row(rows, "flow_name", flow->name);
	char text[WEIR_IP_TEXT_BYTES];
	uint64_t messages;

	put_text(row, "port_tx", port_name(flow, false));
	put_text(row, "port_rx", port_name(flow, true));
	if (transmit->qpns[0] != 0) {
		put_count(row, "src_qp", transmit->qpns[0]);
		put_count(row, "dest_qp", transmit->qpns[1]);
	}
	if (peer->destination.version == 4) {
		put_text(row, "src_ipv4",
			 weir_ip_format(&peer->address->interface.address.ip, text));
		put_text(row, "dest_ipv4", weir_ip_format(&peer->destination, text));
	}
	put_count(row, "data_frames_tx", counts.tx_frames);
	put_count(row, "data_frames_rx", counts.rx_frames);
	put_count(row, "frame_delta", counts.tx_frames - MIN(counts.rx_frames, counts.tx_frames));
	put_count(row, "data_frames_retransmitted", counters->retransmitted_frames);
	put_count(row, "frame_sequence_error", counters->out_of_sequence_frames);
	put_count(row, "tx_bytes", sent_payload(flow, &messages));
	put_count(row, "rx_bytes", counts.rx_bytes);
	put_real(row, "data_tx_rate", 8e-9 * transmit->rates.tx_bytes);
	put_real(row, "data_rx_rate", 8e-9 * transmit->rates.rx_bytes);
	put_count(row, "message_tx", messages);
	put_count(row, "message_complete_rx", counts.rx_bytes / flow->roce->message_bytes);
	put_count(row, "message_fail", transmit->has_failed);
	put_count(row, "ecn_ce_rx", counters->ecn_marked_frames);
	put_count(row, "cnp_tx", counters->cnp_tx_frames);
	put_count(row, "cnp_rx", counters->cnp_rx_frames);
	put_count(row, "ack_tx", transmit->totals.answers.ack_tx_frames);
	put_count(row, "ack_rx", transmit->totals.answers.ack_rx_frames);
	put_count(row, "nak_tx", counters->nak_tx_frames);
	put_count(row, "nak_rx", transmit->totals.answers.nak_rx_frames);
	put_arrivals(otg, &transmit->totals, row);
}

static void add_qps(struct weir_otg *otg, GPtrArray *flows, json_t *rows)
{
	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (flow->roce != NULL)
			add_qp(otg, flow, rows);
	}
}

/* A flow's requester is the client of its connection, so each kind of message has one sender. */
static const struct cm_column {
	const char *tx_key, *rx_key;
	enum weir_cm_kind kind;
	bool is_from_client;
} cm_columns[] = {
	{"connect_request_tx", "connect_request_rx", WEIR_CM_REQ, true},
	{"connect_reply_tx", "connect_reply_rx", WEIR_CM_REP, false},
	{"ready_tx", "ready_rx", WEIR_CM_RTU, true},
	{"disconnect_request_tx", "disconnect_request_rx", WEIR_CM_DREQ, true},
	{"disconnect_reply_tx", "disconnect_reply_rx", WEIR_CM_DREP, false},
	{"reject_tx", NULL, WEIR_CM_REJ, false},
};

static void add_to(json_t *row, const char *key, uint64_t count)
{
	if (key != NULL)
		put_count(row, key,
			  (uint64_t)json_integer_value(json_object_get(row, key)) + count);
}

/* Returns whether that end of the flow is connected. */
static bool add_connection(const struct weir_otg *otg, const struct weir_otg_flow *flow,
			   bool is_client, json_t *row)
{
	const struct weir_cm_counters *cm = &flow->transmit->totals.cm;

	for (size_t i = 0; i < G_N_ELEMENTS(cm_columns); i++) {
		const struct cm_column *column = &cm_columns[i];

		if (column->is_from_client == is_client)
			add_to(row, column->tx_key, cm->tx_frames[column->kind]);
		else
			add_to(row, column->rx_key, cm->rx_frames[column->kind]);
	}
	return cm->connections > flow->transmit->ended.cm.connections &&
	       !flow->transmit->has_failed &&
	       !weir_workload_has_stopped(otg->roce_run->run->run.workload);
}

static void add_peer(const struct weir_otg *otg, const struct weir_otg_peer *peer, json_t *rows)
{
	json_t *row = add_row(rows, "name", peer->name);
	uint64_t configured = 0, up = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(cm_columns); i++) {
		add_to(row, cm_columns[i].tx_key, 0);
		add_to(row, cm_columns[i].rx_key, 0);
	}
	WEIR_OTG_EACH(weir_otg_qp, qp, otg->config->qps) {
		bool is_up = false;

		if (qp->peer != peer)
			continue;
		WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows) {
			if (flow->roce != NULL &&
			    (flow->roce->qp == qp || flow->roce->remote_qp == qp))
				is_up |= add_connection(otg, flow, flow->roce->qp == qp, row);
		}
		configured++;
		up += is_up;
	}
	put_count(row, "qp_configured", configured);
	put_count(row, "qp_up", up);
	put_count(row, "qp_down", configured - up);
}

static void add_peers(struct weir_otg *otg, GPtrArray *peers, unsigned int version, json_t *rows)
{
	WEIR_OTG_EACH(weir_otg_peer, peer, peers) {
		if (peer->destination.version == version)
			add_peer(otg, peer, rows);
	}
}

static void add_ipv4_peers(struct weir_otg *otg, GPtrArray *peers, json_t *rows)
{
	add_peers(otg, peers, 4, rows);
}

static void add_ipv6_peers(struct weir_otg *otg, GPtrArray *peers, json_t *rows)
{
	add_peers(otg, peers, 6, rows);
}

/* The columns that a request may name: those of the model that weir counts. */
static const char *const port_columns[] = {
	"transmit",	 "location",	  "link",	 "capture",	   "frames_tx",
	"frames_rx",	 "bytes_tx",	  "bytes_rx",	 "frames_tx_rate", "frames_rx_rate",
	"bytes_tx_rate", "bytes_rx_rate", "last_change", "speed",	   NULL};
static const char *const flow_columns[] = {"transmit",	     "frames_tx",      "frames_rx",
					   "bytes_tx",	     "bytes_rx",       "frames_tx_rate",
					   "frames_rx_rate", "tx_l1_rate_bps", "rx_l1_rate_bps",
					   "tx_rate_bytes",  "rx_rate_bytes",  "tx_rate_bps",
					   "rx_rate_bps",    "tx_rate_kbps",   "rx_rate_kbps",
					   "tx_rate_mbps",   "rx_rate_mbps",   NULL};
static const char *const lldp_columns[] = {"frames_tx", "frames_rx", NULL};
static const char *const qp_columns[] = {"flow_name",
					 "port_tx",
					 "port_rx",
					 "src_qp",
					 "dest_qp",
					 "src_ipv4",
					 "dest_ipv4",
					 "data_frames_tx",
					 "data_frames_rx",
					 "frame_delta",
					 "data_frames_retransmitted",
					 "frame_sequence_error",
					 "tx_bytes",
					 "rx_bytes",
					 "data_tx_rate",
					 "data_rx_rate",
					 "message_tx",
					 "message_complete_rx",
					 "message_fail",
					 "flow_completion_time",
					 "avg_latency",
					 "min_latency",
					 "max_latency",
					 "ecn_ce_rx",
					 "cnp_tx",
					 "cnp_rx",
					 "ack_tx",
					 "ack_rx",
					 "nak_tx",
					 "nak_rx",
					 "first_timestamp",
					 "last_timestamp",
					 NULL};
static const char *const peer_columns[] = {"qp_configured",
					   "qp_up",
					   "qp_down",
					   "connect_request_tx",
					   "connect_request_rx",
					   "connect_reply_tx",
					   "connect_reply_rx",
					   "ready_tx",
					   "ready_rx",
					   "disconnect_request_tx",
					   "disconnect_request_rx",
					   "disconnect_reply_tx",
					   "disconnect_reply_rx",
					   "reject_tx",
					   NULL};

/* In the order of weir_otg_post_metrics()'s choices. */
static const struct table {
	const char *answer_key;
	const char *inner_choice; /* or NULL */
	const char *names_key; /* or NULL */
	const char *columns_key;
	enum weir_otg_kind kind;
	void (*add)(struct weir_otg *otg, GPtrArray *selected, json_t *rows);
	const char *const *kept; /* whichever columns are asked for */
	const char *const *columns;
} tables[] = {
	{"port_metrics", NULL, "port_names", "column_names", WEIR_OTG_PORT, add_ports,
	 WEIR_OTG_WORDS("name"), port_columns},
	{"flow_metrics", NULL, "flow_names", "metric_names", WEIR_OTG_FLOW, add_flows,
	 WEIR_OTG_WORDS("name", "port_tx", "port_rx", "loss", "latency", "timestamps"),
	 flow_columns},
	{"lldp_metrics", NULL, "lldp_names", "column_names", WEIR_OTG_LLDP, add_lldp,
	 WEIR_OTG_WORDS("name"), lldp_columns},
	{"rocev2_flow_per_qp_metrics", "per_qp", NULL, "column_names", WEIR_OTG_FLOW, add_qps,
	 WEIR_OTG_WORDS("flow_name"), qp_columns},
	{"rocev2_ipv4_per_peer_metrics", "per_peer", "peer_names", "column_names", WEIR_OTG_PEER,
	 add_ipv4_peers, WEIR_OTG_WORDS("name"), peer_columns},
	{"rocev2_ipv6_per_peer_metrics", "per_peer", "peer_names", "column_names", WEIR_OTG_PEER,
	 add_ipv6_peers, WEIR_OTG_WORDS("name"), peer_columns},
	{"bgpv4_metrics", NULL, "peer_names", "column_names", WEIR_OTG_BGP_PEER,
	 weir_otg_add_bgpv4_peers, WEIR_OTG_WORDS("name"), weir_otg_bgp_columns},
	{"bgpv6_metrics", NULL, "peer_names", "column_names", WEIR_OTG_BGP_PEER,
	 weir_otg_add_bgpv6_peers, WEIR_OTG_WORDS("name"), weir_otg_bgp_columns},
};

static void keep_columns(json_t *rows, const struct table *table, GPtrArray *columns)
{
	for (size_t i = 0; columns->len > 0 && i < json_array_size(rows); i++) {
		const char *key;
		json_t *value;
		void *next;

		json_object_foreach_safe(json_array_get(rows, i), next, key, value) {
			if (!g_strv_contains(table->kept, key) &&
			    !g_strv_contains((void *)columns->pdata, key))
				json_object_del(json_array_get(rows, i), key);
		}
	}
}

/* Whether any of the selected rows of a table has figures of the flow's frames. */
static bool shows(const struct table *table, GPtrArray *selected, const struct weir_otg_flow *flow)
{
	if (table->kind == WEIR_OTG_FLOW)
		return (table->add == add_qps) == (flow->roce != NULL) &&
		       g_ptr_array_find(selected, flow, NULL);
	for (unsigned int i = 0; table->kind == WEIR_OTG_PORT && i < flow->pairs->len; i++) {
		const struct weir_otg_pair *pair = weir_otg_pair_of(flow, i);

		if (pair->rx.port == NULL || g_ptr_array_find(selected, pair->tx.port, NULL) ||
		    g_ptr_array_find(selected, pair->rx.port, NULL))
			return true;
	}
	return false;
}

int weir_otg_post_metrics(struct weir_otg_call *call)
{
	const struct weir_otg_config *config = call->otg->config;
	unsigned int kind;
	const struct weir_otg_node *asked =
		weir_otg_choice(call->body,
				WEIR_OTG_WORDS("port", "flow", "lldp", "rocev2_flow", "rocev2_ipv4",
					       "rocev2_ipv6", "bgpv4", "bgpv6"),
				0, &kind);
	const struct table *table = &tables[kind];

	if (table->inner_choice != NULL)
		asked = weir_otg_choice(asked, WEIR_OTG_WORDS(table->inner_choice), 0, NULL);

	g_autoptr(GPtrArray) columns = weir_otg_list_new(g_free);
	g_autoptr(GPtrArray) selected =
		weir_otg_select(config,
				table->names_key != NULL ? weir_otg_at(asked, table->names_key)
							 : weir_otg_none(asked),
				table->kind,
				table->kind == WEIR_OTG_FLOW	   ? config->flows
				: table->kind == WEIR_OTG_PEER	   ? config->peers
				: table->kind == WEIR_OTG_BGP_PEER ? config->bgp_peers
								   : config->ports);

	WEIR_OTG_FOR_EACH(column, weir_otg_at(asked, table->columns_key), MAX_COLUMNS) {
		const char *name = weir_otg_text(column, "");

		if (!g_strv_contains(table->columns, name))
			weir_otg_refuse(column, "\"%.100s\" is not supported", name);
		g_ptr_array_add(columns, g_strdup(name));
	}
	/* No flow has tags, so these settings have nothing to act on. */
	if (table->add == add_flows)
		weir_otg_skip(weir_otg_at(asked, "tagged_metrics"));
	if (weir_otg_finish(&call->request) != 0)
		return -EINVAL;
	weir_otg_read_faults(call->otg);
	WEIR_OTG_EACH(weir_otg_flow, flow, config->flows) {
		if (!call->otg->accepts_invalid &&
		    weir_otg_check_shortfall(call->otg, flow, call->err) != 0 &&
		    shows(table, selected, flow))
			return -EIO;
	}

	json_t *rows = json_array();

	call->answer =
		json_pack("{s:s, s:o}", "choice", table->answer_key, table->answer_key, rows);
	table->add(call->otg, selected, rows);
	keep_columns(rows, table, columns);
	return 0;
}
