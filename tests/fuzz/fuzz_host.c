/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames into a host whose queue pairs and streams are at work. */
#include "rehearse.h"
#include "scene.h"
#include "transport/transport.h"

#define LOSSY(keys) \
	SMALL_LAB "defaults = { " keys " };\n" \
		  "hosts = { h0 = { link = \"h1\"; }; h1 = { impair = { mark = 0.5; }; }; };\n" \
		  "exact = { a = { port = \"h1\"; frame = 2; action = \"drop\"; };\n" \
		  "  b = { port = \"h1\"; qp = 2; frame = 2; action = \"drop\"; }; };\n"

#define EACH_WAY(transport, more) \
	SMALL_PROFILE(transport, MESSAGES("a", "h0", "h1", more) MESSAGES("b", "h1", "h0", more))

#define UET(keys) "protocol = \"uet\"; first_psn = 5; " keys

/* The switch's slow port trims, and h0's loses frames. */
#define TRIMMING_PAIR \
	"format = 1; fabric = { topology = \"star\"; hosts = 2; }; defaults = { resolve = false; " \
	"};\n" \
	"classes = { bulk = { priority = 1; dscp = 8; limit = 512; trim = { class = \"cut\"; }; " \
	"};\n" \
	"  cut = { priority = 5; dscp = 40; }; };\n" \
	"hosts = { h0 = { speed = \"10G\"; impair = { loss = 0.2; }; }; };\n"

#define SCENE(lab, profile) \
	{ \
		lab, profile, .ports = { "h0" } \
	}

static void completed(__attribute__((unused)) void *context,
		      __attribute__((unused)) const struct weir_message *message,
		      __attribute__((unused)) uint64_t now_ps)
{
}

static void received(__attribute__((unused)) void *context, __attribute__((unused)) uint32_t bytes,
		     __attribute__((unused)) uint64_t now_ps)
{
}

static void failed(__attribute__((unused)) void *context, const char *why,
		   __attribute__((unused)) uint64_t now_ps)
{
	CHECK(why[0] != '\0');
}

/* Each host takes the other for a real NIC, whose frames have a payload and no stamp. */
static void add_remote_qps(const struct weir_network *network)
{
	static const struct weir_qp_observer observer = {
		.completed = completed, .received = received, .failed = failed};
	static const struct {
		unsigned int requester;
		struct weir_message message;
	} flows[] = {
		{1, {.bytes = 301, .verb = WEIR_VERB_WRITE, .immediate = true}},
		{1, {.bytes = 301, .verb = WEIR_VERB_SEND}},
		{1, {.bytes = 301, .verb = WEIR_VERB_READ}},
		{0, {.bytes = 301, .verb = WEIR_VERB_READ}},
		{0, {.bytes = 301, .verb = WEIR_VERB_WRITE}},
	};
	static struct weir_traffic traffic;

	memset(&traffic, 0, sizeof(traffic));
	for (unsigned int i = 0; i < WEIR_DIM(flows); i++) {
		const struct weir_connection connection = {
			.sides = {{network->hosts[0], {.node = 0}, 2, 100, &traffic},
				  {network->hosts[1], {.node = 1}, 2, 100, &traffic}},
			.has_real_nic = true,
			.transport = &network->spec->profile.jobs[0].transport,
			.reads = flows[i].message.verb == WEIR_VERB_READ,
			.observer = &observer,
		};
		struct weir_qp_identity identities[2];
		struct weir_flow_end *qps[2];

		for (unsigned int side = 0; side < 2; side++) {
			qps[side] = weir_rc_transport.open(&connection, side, &identities[side]);
			CHECK(qps[side] != NULL);
		}
		for (unsigned int side = 0; side < 2; side++) {
			weir_rc_transport.connect(qps[side], &identities[!side]);
			CHECK(weir_host_prepare(network->hosts[side]) == 0);
			weir_host_attach(network->hosts[side], 0);
		}
		CHECK(weir_rc_transport.post(qps[flows[i].requester], &flows[i].message, 0));
	}
}

static struct scene scenes[] = {
	SCENE(PAIR(""), EACH_WAY("first_psn = 16777214;", "message = 600; immediate = true;")),
	SCENE(PAIR("resolve = false; verify_icrc = \"off\";"), EACH_WAY("", "iterations = 2;")),
	SCENE(PAIR("ip_version = 6; vlan = 10;"),
	      EACH_WAY("window = 2; ack_every = 1;", "verb = \"send\";")),
	SCENE(PAIR(""), EACH_WAY("", "verb = \"read\"; message = 600;")),
	SCENE(LOSSY("resolve = false;"), EACH_WAY("congestion = \"dcqcn\";", "verb = \"read\";")),
	SCENE(LOSSY("resolve = false;"), EACH_WAY("congestion = \"dcqcn\";", "")),
	SCENE(LOSSY("resolve = false;"),
	      EACH_WAY("congestion = \"dctcp\"; out_of_order = true; reorder_window = 64; "
		       "reorder_timeout = \"3us\";",
		       "message = 600;")),
	SCENE(LOSSY("resolve = false;"), EACH_WAY("congestion = \"timely\";", "message = 600;")),
	{SMALL_STAR "defaults = { " TELEMETRY " };", EACH_WAY("congestion = \"hpcc\";", ""),
	 .ports = {"h0"}},
	{SMALL_STAR "defaults = { " TELEMETRY " };", EACH_WAY("", "verb = \"read\";"),
	 .ports = {"h0"}},
	SCENE(PAIR("endpoints = 2;"),
	      SMALL_PROFILE("", STREAM("a", "h1:0", "h0:1", "")
					STREAM("b", "h1:1", "h0:0", "protocol = \"udp\";"))),
	SCENE(PAIR("resolve = false;"),
	      SMALL_PROFILE("",
			    "a = { pattern = \"allreduce\"; ranks = \"all\"; size = 1024; };"
			    "b = { pattern = \"rpc\"; from = \"h1\"; to = \"h0\"; request = 64; "
			    "response = 300; calls = 2; };")),
	{PAIR("resolve = false;"),
	 SMALL_PROFILE("congestion = \"dcqcn\";", MESSAGES("a", "h1", "h0", "start = \"6us\";")),
	 {"h0"},
	 .add_qps = add_remote_qps},
	SCENE(PAIR("resolve = false;"), "format = 1;\n"
					"jobs = { a = { pattern = \"replay\"; file = \"capture\";\n"
					"  from = \"h1\"; to = \"h0\"; }; };\n"),
	SCENE(PAIR("resolve = false;"), EACH_WAY(UET(""), "message = 600; immediate = true;")),
	SCENE(PAIR("ip_version = 6; verify_icrc = \"off\";"),
	      EACH_WAY(UET("delivery = \"ordered\"; window = 2;"), "verb = \"send\";")),
	SCENE(TRIMMING_PAIR,
	      EACH_WAY(UET("congestion = \"rccc\"; rccc = { oversubscription = 2; }; "
			   "base_rtt = \"10ns\"; entropy = \"reps\";"),
		       "class = \"bulk\"; message = 600;")),
	SCENE(TRIMMING_PAIR, EACH_WAY(UET("nscc = { with_rccc = true; };"), "class = \"bulk\";")),
	SCENE(CREDIT_LAB
	      "defaults = { mtu = 400; };\nhosts = { h0 = { link = \"h1\"; }; h1 = {}; };\n",
	      CREDIT_TRAFFIC),
	SCENE(REDUCING_LAB(""), IN_NETWORK),
	SCENE(REDUCING_LAB("ip_version = 6; vlan = 10; impair = { loss = 0.03; };"), IN_NETWORK),
};

static void start(void)
{
	json_decref(simulate(PAIR("resolve = false;"),
			     SMALL_PROFILE("", STREAM("a", "h1", "h0", "")),
			     &(struct weir_capture_request){"h0", "capture"}));
	scenes_start(scenes, WEIR_DIM(scenes));
}

const struct target target = {
	.start = start, .seed = scenes_seed, .run = scenes_run, .stop = scenes_stop};
