/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames into a bridge, a router, a VTEP and a wire. */
#include <netinet/icmp6.h>

#include "reader/loader.h"
#include "scene.h"
#include "wire/ip.h"
#include "wire/pfc.h"
#include "wire/queue_notice.h"

#define PING_BYTES 16

#define WATCHED "watch = { qps = { limit = 4; }; microbursts = { threshold = \"1KB\"; }; };\n"

#define TIMERS \
	"mac_entries = 8; mac_ageing = \"1ms\"; " \
	"watchdog = { detect = \"20us\"; restore = \"20us\"; poll = \"5us\"; };"

#define WIRE(keys) \
	SMALL_LAB "hosts = { h0 = { link = \"s0.p0\"; }; h1 = { link = \"s0.p1\"; }; };\n" \
		  "switches = { s0 = { mode = \"wire\"; ports = { p0 = {}; p1 = {}; }; " keys \
		  " }; };\n"

#define ROUTERS(keys) \
	SMALL_LAB "fabric = { topology = \"leaf-spine\"; leaves = 2; spines = 2; " \
		  "hosts_per_leaf = 1; };\ndefaults = { " TIMERS keys " };\n"

/* leaf0 has h0 to h2 on p0 to p2, and then a LAG to the spine. The tenants' VNIs differ by a bit.
 */
#define TENANTS(layer, other_layer, keys) \
	SMALL_LAB "fabric = { topology = \"leaf-spine\"; leaves = 3; spines = 1; links = 2; " \
		  "hosts_per_leaf = 3; };\n" \
		  "switches = { leaf0 = { lags = { po0 = { ports = [\"p3\", \"p4\"]; " \
		  "ip = \"unnumbered\"; }; }; }; };\n" \
		  "defaults = { lags = \"auto\"; " TIMERS keys " vxlan = { tenants = {\n" \
		  "  a = { vni = 2; layer = " layer "; hosts = \"h0-h1,h3,h6\"; };\n" \
		  "  b = { vni = 3; layer = " other_layer "; hosts = \"h2,h5\"; }; }; }; };\n"

#define ACROSS_TUNNELS \
	SMALL_PROFILE("", MESSAGES("a", "h0", "h3", "") MESSAGES("b", "h3", "h0", "") \
				  MESSAGES("c", "h5", "h2", "") STREAM("d", "h0", "h1", ""))

#define BRIDGES_WITH_LAG(keys) \
	SMALL_LAB "hosts = { h0 = { link = \"s0.p0\"; }; h1 = { link = \"s1.p0\"; }; };\n" \
		  "switches = { s1 = { ports = { p0 = {}; p1 = {}; p2 = {}; }; };\n" \
		  "  s0 = { ports = { p0 = {}; p1 = { link = \"s1.p1\"; }; " \
		  "p2 = { link = \"s1.p2\"; }; }; }; };\n" \
		  "defaults = { lags = \"auto\"; " TIMERS keys " };\n"

#define READ_AND_SEND \
	SMALL_PROFILE("congestion = \"dcqcn\";", \
		      MESSAGES("a", "h0", "h1", "verb = \"read\";") \
			      MESSAGES("b", "h0", "h1", "verb = \"send\";"))

static void add_pause(__attribute__((unused)) const struct weir_lab *lab)
{
	uint8_t frame[WEIR_PFC_FRAME_BYTES];

	weir_pfc_write(frame, 2, &(struct weir_pfc){.enabled = 1 << 3, .quanta[3] = 100});
	add_frame(0, frame, sizeof(frame));
	weir_pfc_make_link_pause(frame, 1);
	add_frame(0, frame, sizeof(frame));
}

/* From h0 to its gateway, and to h1 with one hop to live. */
static void add_pings(const struct weir_lab *lab)
{
	uint8_t frame[WEIR_ETHER_BYTES + WEIR_VLAN_BYTES + WEIR_IPV6_BYTES + PING_BYTES] = {0};
	struct weir_error err;
	uint32_t from = 0, to = 0;

	must(weir_lab_find_port(lab, "h0", &from, &err) ?: weir_lab_find_port(lab, "h1", &to, &err),
	     &err);

	const struct weir_port_spec *port = &lab->ports[from];
	const struct weir_host_spec *host = &lab->nodes[port->node].host;
	const struct weir_ip *targets[] = {&host->gateway,
					   &lab->nodes[lab->ports[to].node].host.ip};
	const bool is_v4 = host->ip.version == 4;

	for (unsigned int i = 0; i < WEIR_DIM(targets); i++) {
		unsigned int at =
			weir_ether_write(frame, lab->ports[port->peer].mac, port->mac, port->vlan,
					 is_v4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);

		at += weir_ip_write(frame + at, &host->ip, targets[i], 0,
				    is_v4 ? WEIR_IP_ICMP : WEIR_IP_ICMPV6, 1);
		frame[at] = is_v4 ? 8 : 128;
		add_frame(0, frame, at + PING_BYTES);
	}
}

/* To all routers, on each port of the scene. */
static void add_solicitations(__rte_unused const struct weir_lab *lab)
{
	static const struct weir_ip all_routers = {6, {0xff, 2, [15] = 2}};
	const struct weir_ip source = weir_ip_link_local(2);
	uint8_t frame[WEIR_ETHER_BYTES + WEIR_IPV6_BYTES + sizeof(struct weir_icmp_header)] = {0};
	unsigned int at = weir_ether_write(frame, 0x333300000002, 2, -1, WEIR_ETHER_IPV6);

	at += weir_ip_write(frame + at, &source, &all_routers, 0, WEIR_IP_ICMPV6, 255);
	frame[at] = ND_ROUTER_SOLICIT;
	for (unsigned int port = 0; port < SCENE_PORTS; port++)
		add_frame(port, frame, sizeof(frame));
}

static void add_pings_and_solicitations(const struct weir_lab *lab)
{
	add_pings(lab);
	add_solicitations(lab);
}

#define DRAGONFLY \
	"format = 1;\nclasses = { roce = { priority = 3; dscp = 26; lossless = true; " \
	"limit = \"4KB\"; virtual_channels = [3, 4]; }; };\n" \
	"fabric = { topology = \"dragonfly\"; hosts_per_router = 1; routers_per_group = 2; " \
	"global_links = 1; routing = \"ugal\"; ugal_bias = 0; };\n" \
	"defaults = { " TIMERS " balance = { mode = \"spray\"; table_entries = 16; }; };\n"

/* To r0, from the other router of its group. */
static void add_queue_notice(const struct weir_lab *lab)
{
	uint8_t frame[WEIR_MIN_FRAME_BYTES] = {0};
	const struct weir_port_spec *port = &lab->ports[1];
	uint8_t *notice = frame + weir_ether_write(frame, port->mac, lab->ports[port->peer].mac, -1,
						   WEIR_ETHER_QUEUE_NOTICE);

	WEIR_PUT(notice, queue_notice, group, 2);
	WEIR_PUT(notice, queue_notice, wait_ns, 50000);
	add_frame(0, frame, sizeof(frame));
}

/* It outlasts the watchdog's patience, with frames waiting. */
#define STORM \
	SMALL_PROFILE("", \
		      STREAM("a", "h1", "h0", \
			     "start = \"2us\";") "b = { pattern = \"pause-storm\"; from = " \
						 "\"h0\"; quanta = 4000; " \
						 "duration = \"30us\"; };" MESSAGES( \
							 "c", "h1", "h2", "start = \"65us\";"))

/* Each queue of data is full with one frame, and the trimmed frames' with a few. */
#define TRIMMING \
	"format = 1;\nclasses = { data = { priority = 1; dscp = 8; limit = 256; " \
	"trim = { size = 128; class = \"trimmed\"; last_hop_dscp = 41; }; };\n" \
	"  trimmed = { priority = 5; dscp = [40, 41]; limit = \"2KB\"; }; };\n" \
	"fabric = { topology = \"leaf-spine\"; leaves = 2; spines = 1; hosts_per_leaf = 2; };\n"

#define TRIMMED_UET SMALL_PROFILE("protocol = \"uet\";", MESSAGES("a", "h1-h3", "h0", ""))

static struct scene scenes[] = {
	{SMALL_STAR WATCHED "defaults = { " TIMERS " };",
	 BOTH_WAYS,
	 {"s0.p0", "s0.p1", "s0.p2"},
	 .add_frames = add_pause},
	{SMALL_STAR "defaults = { vlan = 10; trunk = [10, 20]; trust = \"pcp\"; ip_version = 6; "
		    "mtu = 1500; " TIMERS " };",
	 BOTH_WAYS, .ports = {"s0.p0", "s0.p1"}},
	{SMALL_STAR "defaults = { " TIMERS " };", STORM, .ports = {"s0.p0", "s0.p1"}},
	{ROUTERS("balance = { mode = \"flowlet\"; table_entries = 16; };"),
	 BOTH_WAYS,
	 {"leaf0.p0", "leaf0.p1"},
	 .add_frames = add_pings},
	{ROUTERS("ip_version = 6; vlan = 10; balance = { fields = [\"dst_ip\", \"qp\"]; };"),
	 BOTH_WAYS,
	 {"leaf0.p0", "leaf0.p2"},
	 .add_frames = add_pings},
	{WIRE("pass = { pfc = true; }; impair = { mark = 0.2; corrupt = 0.02; duplicate = 0.1; "
	      "reorder = 0.02; reorder_delay = \"2us\"; loss = 0.01; jitter = \"1us\"; limit = 64; "
	      "rate = \"50G\"; bit_error_rate = 1e-6; };") WATCHED,
	 READ_AND_SEND,
	 {"s0.p0", "s0.p1"},
	 .add_frames = add_pause},
	{WIRE("") WATCHED
	 "exact = { a = { port = \"s0.p0\"; frame = 2; action = \"drop\"; };\n"
	 "  b = { port = \"s0.p1\"; qp = 2; frame = \"1-3\"; action = \"mark\"; };\n"
	 "  c = { port = \"s0.p0\"; qp = 2; frame = 3; action = \"corrupt\"; };\n"
	 "  d = { port = \"s0.p1\"; kind = \"nak\"; frame = 1; action = \"delay\"; delay = "
	 "\"2us\"; "
	 "}; };",
	 READ_AND_SEND, .ports = {"s0.p0", "s0.p1"}},
	{BRIDGES_WITH_LAG(""), BOTH_WAYS, .ports = {"s0.p0", "s0.p1", "s0.p2"}},
	{BRIDGES_WITH_LAG("balance = { mode = \"spray\"; }; lacp = { enabled = true; };"),
	 BOTH_WAYS, .ports = {"s0.p0", "s0.p1", "s0.p2"}},
	{TENANTS("3", "2", "mtu = 400;"),
	 ACROSS_TUNNELS,
	 {"leaf0.p0", "leaf0.p2", "leaf0.p3", "leaf0.p4"},
	 .add_frames = add_pings_and_solicitations},
	{TENANTS("3", "3", "ip_version = 6; router_advertisement = { enabled = true; };"),
	 ACROSS_TUNNELS,
	 {"leaf0.p0", "leaf0.p2", "leaf0.p3", "leaf0.p4"},
	 .add_frames = add_pings_and_solicitations},
	{TENANTS("2", "3", "vlan = 10; balance = { mode = \"flowlet\"; table_entries = 16; };"),
	 ACROSS_TUNNELS, .ports = {"leaf0.p0", "leaf0.p1", "leaf0.p3", "leaf0.p4"}},
	{ROUTERS(TELEMETRY) WATCHED, BOTH_WAYS, .ports = {"leaf0.p0", "leaf0.p1"}},
	{TENANTS("3", "2", TELEMETRY), ACROSS_TUNNELS,
	 .ports = {"leaf0.p0", "leaf0.p2", "leaf0.p3", "leaf0.p4"}},
	{DRAGONFLY,
	 SMALL_PROFILE("", MESSAGES("a", "h0", "h4", "") MESSAGES("b", "h2", "h1", "")),
	 {"r0.p1", "r0.p2"},
	 .add_frames = add_queue_notice},
	{CREDIT_LAB "fabric = { topology = \"star\"; hosts = 3; };\n"
		    "defaults = { mtu = 400; " TIMERS " };",
	 CREDIT_TRAFFIC,
	 {"s0.p0", "s0.p1"},
	 .add_frames = add_pause},
	{CREDIT_LAB "fabric = { topology = \"leaf-spine\"; leaves = 2; spines = 2; "
		    "hosts_per_leaf = 1; };\ndefaults = { mtu = 400; latency = \"300ns\"; " TIMERS
		    " };",
	 CREDIT_TRAFFIC,
	 {"leaf0.p0", "leaf0.p1", "leaf0.p2"},
	 .add_frames = add_pings},
	{TRIMMING WATCHED "defaults = { ip_version = 6; vlan = 10; " TIMERS " };", TRIMMED_UET,
	 .ports = {"leaf0.p0", "leaf0.p1", "leaf0.p2"}},
	{TRIMMING WATCHED "defaults = { " TIMERS
			  " vxlan = { tenants = { a = { vni = 2; hosts = \"h0-h3\"; }; }; }; };",
	 TRIMMED_UET, .ports = {"leaf0.p0", "leaf0.p1", "leaf0.p2"}},
	{REDUCING_LAB(TIMERS), IN_NETWORK, .ports = {"leaf0.p0", "leaf0.p1", "leaf0.p2"}},
	{REDUCING_LAB("impair = { loss = 0.05; };"), IN_NETWORK,
	 .ports = {"leaf0.p0", "leaf0.p2", "spine0.p0", "spine0.p1"}},
	{SMALL_STAR "defaults = { reduction = { enabled = true; slots = 2; }; ip_version = 6; "
		    "vlan = 10; trust = \"pcp\"; };",
	 IN_NETWORK, .ports = {"s0.p0", "s0.p1", "s0.p2"}},
};

static void start(void)
{
	scenes_start(scenes, WEIR_DIM(scenes));
}

const struct target target = {
	.start = start, .seed = scenes_seed, .run = scenes_run, .stop = scenes_stop};
