/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cli/views.h"

#include "base/macros.h"

static const struct weir_column status[] = {
	{"COMMAND", "command"},	 {"VERSION", "version"},  {"LAB", "lab"},
	{"PROFILE", "profile"},	 {"CLOCK", "clock"},	  {">ELAPSED", "elapsed_s"},
	{">WORKERS", "workers"}, {">CHANGES", "changes"}, {">REFUSED", "refused_changes"},
};

static const struct weir_column jobs[] = {
	{"JOB", "name"},
	{"PATTERN", "pattern"},
	{"STATE", "state"},
	{">TX_FRAMES", "data_tx_frames"},
	{">RX_FRAMES", "data_rx_frames"},
	{">DELIVERED", "delivered_bytes"},
	{"PROFILE", "profile"},
	{"ERROR", "error"},
};

static const struct weir_column port_status[] = {
	{"Interface", "port"}, {">Speed", "speed_bps"}, {">MTU", "mtu_bytes"}, {"Oper", "link"},
	{"Admin", "admin"},    {"Peer", "peer"},	{"Device", "device"},
};

static const struct weir_column port_counters[] = {
	{"IFACE", "port"},
	{"STATE", "link"},
	{">RX_OK", "rx_frames"},
	{">RX_BPS", "rx_bps"},
	{">RX_UTIL", "rx_utilization"},
	{">TX_OK", "tx_frames"},
	{">TX_BPS", "tx_bps"},
	{">TX_UTIL", "tx_utilization"},
	{">DRP", "drops"},
	{">ECN_MARKED", "ecn_marked_frames"},
};

static const struct weir_column port_trims[] = {
	{"IFACE", "port"},
	{"STATE", "link"},
	{">TRIM_PKTS", "trimmed_frames"},
	{">TRIM_TX_PKTS", "trimmed_tx_frames"},
	{">TRIM_DRP_PKTS", "trimmed_drops"},
};

static const struct weir_column drops[] = {
	{"IFACE", "port"},
	{"REASON", "reason"},
	{">DROPS", "drops"},
};

static const struct weir_column queue_counters[] = {
	{"Port", "port"},
	{">TxQ", "priority"},
	{"Class", "class"},
	{">Counter/pkts", "tx_frames"},
	{">Counter/bytes", "tx_bytes"},
	{">Drop/pkts", "drops"},
	{">EcnMarked/pkts", "ecn_marked_frames"},
	{">Depth/bytes", "queue_bytes"},
};

static const struct weir_column queue_trims[] = {
	{"Port", "port"},
	{">TxQ", "priority"},
	{"Class", "class"},
	{">Trim/pkts", "trimmed_frames"},
	{">TrimSent/pkts", "trimmed_tx_frames"},
	{">TrimDrop/pkts", "trimmed_drops"},
};

static const struct weir_column queue_watermarks[] = {
	{"Port", "port"},
	{">TxQ", "priority"},
	{"Class", "class"},
	{">Depth/bytes", "queue_bytes"},
	{">Watermark/bytes", "watermark_queue_bytes"},
};

static const struct weir_column queue_peaks[] = {
	{"Port", "port"},
	{">TxQ", "priority"},
	{"Class", "class"},
	{">Watermark/bytes", "peak_queue_bytes"},
};

static const struct weir_column group_watermarks[] = {
	{"Port", "port"},
	{">PG", "priority"},
	{"Class", "class"},
	{">Shared/bytes", "ingress_bytes"},
	{">SharedWatermark/bytes", "watermark_ingress_bytes"},
	{">Headroom/bytes", "used_headroom_bytes"},
	{">HeadroomWatermark/bytes", "watermark_headroom_bytes"},
};

static const struct weir_column group_peaks[] = {
	{"Port", "port"},
	{">PG", "priority"},
	{"Class", "class"},
	{">SharedWatermark/bytes", "peak_ingress_bytes"},
	{">HeadroomWatermark/bytes", "peak_headroom_bytes"},
};

static const struct weir_column buffers[] = {
	{"Switch", "node"},
	{">Size", "size_bytes"},
	{">Cell", "cell_bytes"},
	{">Alpha", "alpha"},
	{">Reserved", "reserved_bytes"},
	{">Headroom", "headroom_bytes"},
	{">Shared", "shared_bytes"},
};

static const struct weir_column pool_watermarks[] = {
	{"Switch", "node"},
	{">Pool/bytes", "shared_bytes"},
	{">Used/bytes", "used_shared_bytes"},
	{">Watermark/bytes", "watermark_shared_bytes"},
	{">HeadroomUsed/bytes", "used_headroom_bytes"},
};

static const struct weir_column pool_peaks[] = {
	{"Switch", "node"},
	{">Pool/bytes", "shared_bytes"},
	{">Watermark/bytes", "peak_shared_bytes"},
};

static const struct weir_column pfc_status[] = {
	{"QUEUE", "queue"},	{"CLASS", "class"},	      {"PAUSED", "paused"},
	{"PAUSING", "pausing"}, {">TIME PAUSED", "paused_s"},
};

static const struct weir_column credits[] = {
	{"QUEUE", "queue"},	     {"CLASS", "class"},
	{">CREDIT", "credit_bytes"}, {">AVAILABLE", "available_credit_bytes"},
	{"WAITING", "paused"},	     {">TIME WAITED", "credit_wait_s"},
};

static const struct weir_column watchdog_config[] = {
	{"SWITCH", "node"},
	{"ENABLED", "enabled"},
	{"ACTION", "action"},
	{">DETECTION TIME", "detect_s"},
	{">RESTORATION TIME", "restore_s"},
	{">POLL INTERVAL", "poll_s"},
};

static const struct weir_column watchdog_stats[] = {
	{"QUEUE", "queue"},
	{"STATUS", "status"},
	{">STORM DETECTED", "storms_detected"},
	{">RESTORED", "storms_restored"},
	{">TX OK", "tx_frames"},
	{">DROP", "drops"},
};

static const struct weir_column macs[] = {
	{">Vlan", "vlan"},
	{"MacAddress", "mac"},
	{"Port", "port"},
};

static const struct weir_column routes[] = {
	{"Prefix", "prefix"},  {"Via", "via"},	 {"Iface", "port"},
	{">Weight", "weight"}, {"Oper", "link"},
};

static const struct weir_column bgp_speakers[] = {
	{"Node", "node"},	    {">ASN", "asn"},
	{"RouterID", "router_id"},  {"FRR", "frr_runs"},
	{"Converged", "converged"}, {">Sessions", "established_sessions"},
	{">Routes", "routes"},
};

static const struct weir_column bgp_sessions[] = {
	{"Port", "port"},    {"Neighbor", "neighbour"},	       {">AS", "asn"},
	{"State", "state"},  {">PfxRcd", "received_prefixes"}, {">PfxSnt", "sent_prefixes"},
	{">Flaps", "flaps"},
};

static const struct weir_column vxlan[] = {
	{"Tenant", "tenant"},	{">VNI", "vni"},  {"Address", "address"},
	{"RemoteVTEP", "vtep"}, {"Port", "port"},
};

static const struct weir_column neighbours[] = {
	{"Address", "ip"},
	{"MacAddress", "mac"},
	{"Iface", "port"},
	{"Origin", "origin"},
};

static const struct weir_column lldp[] = {
	{"LocalPort", "port"},
	{"RemoteDevice", "system_name"},
	{"RemoteChassisID", "chassis_id"},
	{"RemotePortID", "port_id"},
	{"RemotePortDescr", "port_description"},
};

static const struct weir_column dcbx[] = {
	{"Port", "port"},
	{"Feature", "feature"},
	{"State", "state"},
	{"Reason", "reason"},
};

static const struct weir_column bfd[] = {
	{"Interface", "port"},
	{"PeerAddr", "neighbour"},
	{"LocalAddr", "address"},
	{"State", "state"},
	{"Diagnostic", "diagnostic"},
	{">TxInterval", "tx_interval_s"},
	{">DetectionTime", "detection_s"},
	{">LastChange", "changed_s"},
};

static const struct weir_column lacp[] = {
	{"Port", "port"},
	{"LAG", "lag"},
	{"State", "state"},
	{"PartnerSystem", "partner.system"},
	{">PartnerKey", "partner.key"},
	{">PartnerPort", "partner.port"},
	{">LastChange", "changed_s"},
	{"Reason", "reason"},
};

static const struct weir_column qps[] = {
	{"Host", "node"},
	{"QPN", "qpn"},
	{"RemoteAddress", "remote_ip"},
	{"RemoteQPN", "remote_qpn"},
	{">Priority", "priority"},
	{"State", "state"},
	{">NextPSN", "next_psn"},
	{">Unacked", "unacked_frames"},
	{">Rate", "rate_bps"},
	{">Received", "delivered_bytes"},
	{">Paused", "paused_s"},
};

static const struct weir_column captures[] = {
	{"Port", "port"},	 {"File", "file"},
	{">Frames", "frames"},	 {">Missed", "missed_frames"},
	{">Size", "file_bytes"},
};

static bool is_of_switch(const json_t *row)
{
	return json_object_get(row, "queue_bytes") != NULL;
}

static bool is_lossless(const json_t *row)
{
	return json_is_true(json_object_get(row, "lossless"));
}

static bool has_credits(const json_t *row)
{
	return json_integer_value(json_object_get(row, "credit_bytes")) > 0;
}

static bool is_group(const json_t *row)
{
	return is_of_switch(row) && is_lossless(row);
}

static bool is_ipv4(const json_t *row)
{
	return json_integer_value(json_object_get(row, "ip_version")) == 4;
}

static bool is_ipv6(const json_t *row)
{
	return !is_ipv4(row);
}

#define COLUMNS(array) .columns = (array), .column_count = WEIR_DIM(array)
#define PORTS "/v1/ports", "ports"
#define QUEUES "/v1/queues", "queues"
#define BUFFERS "/v1/buffers", "buffers"
#define LLDP "/v1/lldp", "ports"
#define ROUTES "/v1/routes", "routes", COLUMNS(routes)
#define NEIGHBOURS "/v1/neighbours", "neighbours", COLUMNS(neighbours)
#define QUEUE_WATERMARKS QUEUES, COLUMNS(queue_watermarks), .keeps = is_of_switch
#define QUEUE_PEAKS QUEUES, COLUMNS(queue_peaks), .keeps = is_of_switch
#define GROUP_WATERMARKS QUEUES, COLUMNS(group_watermarks), .keeps = is_group
#define GROUP_PEAKS QUEUES, COLUMNS(group_peaks), .keeps = is_group

const struct weir_view weir_views[] = {
	{"status", "the running command, and how long it has run", "/v1/status", COLUMNS(status),
	 .write = weir_write_status},
	{"runningconfiguration", "the lab, with any changes made while it runs", "/v1/lab",
	 .write = weir_write_lab},
	{"jobs", "the loaded jobs and their progress", "/v1/jobs", "jobs", COLUMNS(jobs)},
	{"interfaces status", "links, speeds and MTUs", PORTS, COLUMNS(port_status)},
	{"interfaces counters", "frames, rates, drops and marks", PORTS, COLUMNS(port_counters),
	 .has_rates = true},
	{"interfaces counters trim", "frames that were trimmed, then sent or dropped", PORTS,
	 COLUMNS(port_trims)},
	{"dropcounters counts", "drops by reason", PORTS, COLUMNS(drops),
	 .write = weir_write_drops},
	{"queue counters", "frames, drops, marks and depth by priority", QUEUES,
	 COLUMNS(queue_counters)},
	{"queue counters trim", "trimmed frames, by the priority that had no room", QUEUES,
	 COLUMNS(queue_trims), .keeps = is_of_switch},
	{"queue watermark", "each queue's peak depth since it was last cleared", QUEUE_WATERMARKS},
	{"queue watermark unicast", NULL, QUEUE_WATERMARKS},
	{"queue persistent-watermark", "each queue's peak depth since the start", QUEUE_PEAKS},
	{"queue persistent-watermark unicast", NULL, QUEUE_PEAKS},
	{"priority-group watermark", "each lossless ingress's peak use; also persistent-watermark",
	 GROUP_WATERMARKS},
	{"priority-group watermark shared", NULL, GROUP_WATERMARKS},
	{"priority-group watermark headroom", NULL, GROUP_WATERMARKS},
	{"priority-group persistent-watermark", NULL, GROUP_PEAKS},
	{"priority-group persistent-watermark shared", NULL, GROUP_PEAKS},
	{"priority-group persistent-watermark headroom", NULL, GROUP_PEAKS},
	{"buffer configuration", "how each buffer is divided", BUFFERS, COLUMNS(buffers)},
	{"buffer_pool watermark", "each shared pool's peak use; also persistent-watermark", BUFFERS,
	 COLUMNS(pool_watermarks)},
	{"buffer_pool persistent-watermark", NULL, BUFFERS, COLUMNS(pool_peaks)},
	{"pfc counters", "pauses received and sent", QUEUES, .write = weir_write_pfc},
	{"pfc status", "what is paused now, and the total time paused", QUEUES, COLUMNS(pfc_status),
	 .keeps = is_lossless},
	{"credits", "each port's credit, and its total wait for credit", QUEUES, COLUMNS(credits),
	 .keeps = has_credits},
	{"pfcwd config", "the watchdog's action and times", "/v1/watchdogs", "watchdogs",
	 COLUMNS(watchdog_config)},
	{"pfcwd stats", "pause storms that the watchdog detected", QUEUES, COLUMNS(watchdog_stats),
	 .keeps = is_group, .write = weir_write_storms},
	{"mac", "the MAC addresses that bridges have learned", "/v1/macs", "macs", COLUMNS(macs)},
	{"ip route", "routers' IPv4 routes", ROUTES, .keeps = is_ipv4},
	{"ipv6 route", "routers' IPv6 routes", ROUTES, .keeps = is_ipv6},
	{"arp", "routers' and hosts' IPv4 neighbours", NEIGHBOURS, .keeps = is_ipv4},
	{"ndp", "routers' and hosts' IPv6 neighbours", NEIGHBOURS, .keeps = is_ipv6},
	{"lldp table", "LLDP neighbours", LLDP, COLUMNS(lldp), .write = weir_write_lldp},
	{"lldp neighbors", NULL, LLDP, COLUMNS(lldp), .write = weir_write_lldp},
	{"dcbx", "the PFC and ETS settings agreed with LLDP neighbours", LLDP, COLUMNS(dcbx),
	 .write = weir_write_dcbx},
	{"bgp", "BGP speakers, and the routes that they have learned", "/v1/bgp", "speakers",
	 COLUMNS(bgp_speakers)},
	{"bgp summary", "BGP sessions", "/v1/bgp", "speakers", COLUMNS(bgp_sessions),
	 .write = weir_write_bgp},
	{"vxlan", "where tenants' subnets and MAC addresses are", "/v1/vxlan", "addresses",
	 COLUMNS(vxlan)},
	{"bfd", "BFD sessions", "/v1/bfd", "sessions", COLUMNS(bfd)},
	{"bfd summary", NULL, "/v1/bfd", "sessions", COLUMNS(bfd)},
	{"lacp", "LAGs' members and their partners", "/v1/lacp", "members", COLUMNS(lacp)},
	{"qps", "hosts' queue pairs, and the flows that ports watch", "/v1/qps", "qps",
	 COLUMNS(qps), .write = weir_write_qps},
	{"captures", "the running captures", "/v1/captures", "captures", COLUMNS(captures)},
	{"events", "the latest events", "/v1/log", .write = weir_write_log},
	{0},
};

void weir_view_filter(const struct weir_view *view, json_t *answer)
{
	json_t *kept = view->keeps != NULL ? json_array() : NULL, *row;
	size_t i;

	if (kept == NULL)
		return;
	json_array_foreach(json_object_get(answer, view->list), i, row) {
		if (view->keeps(row))
			json_array_append(kept, row);
	}
	json_object_set_new(answer, view->list, kept);
}

void weir_view_write(const struct weir_view *view, json_t *answer, FILE *out)
{
	(view->write ?: weir_write_table)(view, answer, out);
	if (json_is_true(json_object_get(answer, "truncated")))
		fputs("More rows are not shown: name a node or a port.\n", out);
}
