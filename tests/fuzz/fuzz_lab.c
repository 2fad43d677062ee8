/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's file. Each further part is a --set. */
#include "reader/loader.h"
#include "rehearse.h"
#include "scene.h"

#define MAX_OVERRIDES 16

static bool run(struct bytes input)
{
	char *overrides[MAX_OVERRIDES];
	struct weir_spec_source source = {
		.lab_path = save("lab.cfg", next_part(&input)),
		.profile_text = BOTH_WAYS,
		.overrides = (const char *const *)overrides,
	};

	while (input.at != NULL && source.override_count < MAX_OVERRIDES)
		overrides[source.override_count++] = text_copy(next_part(&input));

	bool accepted = rehearse(&source);

	/* It may lack the profile's hosts. */
	if (!accepted) {
		source.profile_text = NULL;
		accepted = rehearse(&source);
	}
	while (source.override_count > 0)
		free(overrides[--source.override_count]);
	return accepted;
}

static void add_lab(const char *text)
{
	ADD_SEED("%s", text);
}

static void seed(void)
{
	static const char *const more[] = {
		SMALL_STAR SEPARATOR
		"defaults.impair={ loss = \"1%\"; rate = \"10G\"; queue = \"9KB\"; "
		"delay = \"1us\"; jitter = \"1us\"; duplicate = 0.5; limit = 99; }" SEPARATOR
		"classes.roce.headroom=64KiB" SEPARATOR "classes.bulk.reserve=2KB" SEPARATOR
		"switches.s0.buffer={ cell = 64; headroom_pool = \"1MB\"; }" SEPARATOR
		"switches.s0.watchdog.action=forward" SEPARATOR "tester.ring_slots=64",
		SMALL_STAR "watch = { qps = { ports = [\"s0.p0\"]; limit = 4; };\n"
			   "  recorder = { triggers = [\"drop\"]; before = 8; snap = 64; };\n"
			   "  sflow = { collector = \"192.0.2.7\"; sample = 16; };\n"
			   "  microbursts = { threshold = \"1KB\"; clear = 512; }; };\n"
			   "exact = { a = { port = \"h0\"; frame = \"1-2\"; transmission = 1;\n"
			   "  action = \"delay\"; delay = \"2us\"; }; };\n",
		SMALL_STAR SEPARATOR
		"defaults.macsec={ cipher = \"gcm-aes-xpn-128\"; rekey_after = 2; "
		"replay_window = 8; }" SEPARATOR
		"hosts.h0={ macsec = { sci = \"02:00:00:00:00:01/1\"; }; endpoints = 2; "
		"mac = \"02:00:00:00:01:00\"; ip = \"198.18.9.1/15\"; }" SEPARATOR
		"defaults.lldp={ interval = \"1s\"; hold = 4; }",
		SMALL_LAB
		"fabric = { topology = \"leaf-spine\"; leaves = 2; spines = 2; links = 2;\n"
		"  hosts_per_leaf = 1; oversubscription = 2; };\n"
		"switches = { leaf0 = { failover = \"1us\"; balance = { mode = \"spray\"; };\n"
		"  routes = ({ to = \"h1\"; via = ({ via = \"p1\"; weight = 3; }, \"p2\"); });\n"
		"}; };\n",
		SMALL_LAB "fabric = { topology = \"rail\"; servers = 2; gpus = 2; pxn = true;\n"
			  "  planes = 2; scale_up = { speed = \"900G\"; delay = \"1us\"; }; };\n",
		SMALL_LAB "fabric = { topology = \"fat-tree\"; k = 2; };\n",
		SMALL_LAB
		"fabric = { topology = \"fat-tree\"; k = 2; };\n"
		"switches = { leaf0 = { bgp = { asn = 1; neighbours = ({ via = \"p1\"; }); }; };\n"
		"  spine0 = { bgp = { announce = ({ prefix = \"10.0.0.0/24\"; count = 9; }); }; }; "
		"};\n",
		SMALL_LAB "fabric = { topology = \"star\"; hosts = 2; host_links = 2; };\n"
			  "hosts = { h0 = { lags = { bond0 = { links = [\"s0.p1\", \"s0.p0\"];\n"
			  "  balance = \"round-robin\"; min_links = 2; }; }; }; };\n",
		SMALL_LAB
		"fabric = { topology = \"leaf-spine\"; leaves = 2; spines = 1; links = 2;\n"
		"  hosts_per_leaf = 1; };\n"
		"defaults = { lags = \"auto\"; lacp = { rate = \"slow\"; passive = false; };\n"
		"  bfd = { interval = \"100us\"; multiplier = 2; dscp = 48; };\n"
		"  router_advertisement = { interval = \"4s\"; }; };\n"
		"switches = { leaf0 = { routes = ({ to = \"h1\"; via = \"up\"; });\n"
		"  lags = { up = { ports = [\"p1\", \"p2\"]; min_links = 2;\n"
		"  ip = \"unnumbered\"; mac = \"02:00:00:00:00:09\"; }; }; }; };\n",
		SMALL_LAB
		"fabric = { topology = \"leaf-spine\"; leaves = 2; hosts_per_leaf = 2; };\n"
		"defaults = { vxlan = { dscp = 26; ecn = false; tenants = {\n"
		"  a = { vni = 1; hosts = \"h0,h2\"; }; b = { vni = 2; layer = 2; }; }; }; };\n"
		"switches = { leaf0 = { routes = ({ to = \"default\"; via = \"p2\"; });\n"
		"  vxlan = { source = \"10.1.0.1\"; router_mac = \"02:00:00:00:00:01\";\n"
		"  tenants = { a = { ports = \"p1\"; remotes = ({ vtep = \"10.1.0.2\";\n"
		"  vni = 7; router_mac = \"02:00:00:00:00:02\"; to = \"10.2.0.0/24\"; });\n"
		"  }; }; }; };\n"
		"  leaf1 = { vxlan = { tenants = { b = { ports = [\"p1\"];\n"
		"  remotes = ({ vtep = \"10.1.0.3\"; }); }; }; }; }; };\n",
	};

	for_each_shipped("config/{,failures/}*.cfg", add_lab);
	for (unsigned int i = 0; i < WEIR_DIM(more); i++)
		add_lab(more[i]);
}

const struct target target = {.is_text = true, .seed = seed, .run = run};
