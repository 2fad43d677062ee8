/* SPDX-License-Identifier: BSD-3-Clause */
/* A random lab. */
#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "base/built.h"
#include "draw.h"

/* Each seed that is a multiple of this draws a dragonfly, a Dragonfly+ or a torus. */
#define DIRECT_EVERY 7

static void draw_threshold(struct pen *pen)
{
	if (chance(pen, 20))
		SAY(pen, " limit = %u;", spread(pen, 1000, 400000));
	else if (chance(pen, 30))
		SAY(pen, " alpha = \"%s\";", ONE_OF(pen, "1/128", "1/16", "1", "64"));
	if (chance(pen, 30))
		SAY(pen, " reserve = %u;", spread(pen, 64, 20000));
	if (chance(pen, 30))
		SAY(pen, " weight = %u;", between(pen, 1, 100));
	if (chance(pen, 60)) {
		const unsigned int kmin = spread(pen, 1000, 100000);

		SAY(pen, " ecn = { kmin = %u; kmax = %u;", kmin, kmin * between(pen, 1, 8));
		SAY(pen, " pmax = \"%s\"; };", ONE_OF(pen, "1%", "20%", "100%"));
	}
}

/* The least is one frame of the largest MTU, in the largest cells. */
static void draw_credit(struct pen *pen)
{
	SAY(pen, " flow_control = \"credit\";");
	if (chance(pen, 70))
		SAY(pen, " credit = %u;", chance(pen, 20) ? 10240 : spread(pen, 10240, 400000));
}

/* `further` lists the priorities of its virtual channels after the first, as digits. */
static void draw_lossless(struct pen *pen, const char *name, unsigned int priority,
			  const char *further)
{
	SAY(pen, "  %s = { priority = %u; dscp = %u; lossless = true;", name, priority,
	    8 * priority + 2);
	if (*further != '\0') {
		SAY(pen, " virtual_channels = [%u", priority);
		for (; *further != '\0'; further++)
			SAY(pen, ", %c", *further);
		SAY(pen, "];");
	}
	draw_threshold(pen);
	if (pen->has_credits && (strcmp(name, "roce") == 0 || chance(pen, 50)))
		draw_credit(pen);
	if (chance(pen, 20))
		SAY(pen, " xon_offset = %u;", spread(pen, 1, 100000));
	if (chance(pen, 20))
		SAY(pen, " xon = %u;", spread(pen, 1, 20000));
	if (fault(pen, 8, HAZARD_SHORT_HEADROOM))
		SAY(pen, " headroom = %u;", spread(pen, 1000, 50000));
	SAY(pen, " };\n");
}

static void draw_trim(struct pen *pen)
{
	pen->scenario->hazards |= HAZARD_TRIMMING;
	SAY(pen, " trim = { class = \"cnp\"; dscp = 50; last_hop_dscp = %u;", between(pen, 50, 51));
	SAY(pen, " size = %u; };", spread(pen, 132, 400));
}

static void draw_classes(struct pen *pen, unsigned int channels)
{
	const unsigned int priority = between(pen, 2, 3);
	char further[] = {'7', priority == 2 ? '3' : '2', '4', '5', '\0'};

	further[channels - 1] = '\0';
	SAY(pen, "classes = {\n");
	draw_lossless(pen, "roce", priority, further);
	pen->has_gold = chance(pen, 40) && channels <= 2;
	if (pen->has_gold && channels == 2)
		draw_lossless(pen, "gold", 4, "5");
	else if (pen->has_gold)
		draw_lossless(pen, "gold", between(pen, 4, 5), "");
	SAY(pen, "  bulk = { priority = 1; dscp = 8;");
	draw_threshold(pen);
	if (chance(pen, pen->has_uet ? 60 : 15))
		draw_trim(pen);
	/* ARP must find room, or no job would start. */
	SAY(pen, " };\n  rest = { priority = 0; reserve = 32768; };\n");
	SAY(pen, "  cnp = { priority = 6; dscp = [48, 50, 51]; strict = %s; };\n};\n",
	    ONE_OF(pen, "true", "false"));
}

static void draw_watchdog(struct pen *pen)
{
	const bool drops = fault(pen, 15, HAZARD_WATCHDOG_DROPS);
	const bool forwards = !drops && fault(pen, 8, HAZARD_WATCHDOG_FORWARDS);

	if (!drops && !forwards && chance(pen, 50)) {
		SAY(pen, "  watchdog = { enabled = false; };\n");
		return;
	}
	SAY(pen, "  watchdog = { action = \"%s\";",
	    drops      ? "drop"
	    : forwards ? "forward"
		       : "alert");
	SAY(pen, " detect = \"%uus\";", spread(pen, 5, 500));
	SAY(pen, " restore = \"%uus\";", spread(pen, 5, 500));
	SAY(pen, " poll = \"%uus\"; };\n", spread(pen, 1, 100));
}

static void draw_balance(struct pen *pen)
{
	const bool reorders = chance(pen, 30);

	pen->balancing = reorders ? HAZARD_BALANCING : 0;
	SAY(pen, "  balance = { mode = \"%s\";",
	    reorders ? ONE_OF(pen, "flowlet", "spray") : "ecmp");
	SAY(pen, " spray = \"%s\";", ONE_OF(pen, "quality", "round-robin"));
	SAY(pen, " idle = \"%uns\";", spread(pen, 100, 100000));
	SAY(pen, " table_entries = %u; };\n", 1U << between(pen, 0, 10));
	SAY(pen, "  failover = \"%uus\";\n", spread(pen, 1, 200));
}

static void draw_ipv6(struct pen *pen)
{
	SAY(pen, " ip_version = 6;");
	if (!chance(pen, 60))
		return;
	pen->has_whole_traces = chance(pen, 80);
	SAY(pen, " telemetry = { enabled = true; hops = %s; };",
	    pen->has_whole_traces ? ONE_OF(pen, "\"auto\"", "7") : "1");
}

/* Leaves the group open. */
static void draw_defaults(struct pen *pen, uint64_t fixed_bytes)
{
	SAY(pen, "defaults = {\n  speed = \"%s\";", ONE_OF(pen, "10G", "25G", "100G", "400G"));
	if (pen->squeezes)
		SAY(pen, " delay = \"%uns\";", between(pen, 500, 8000));
	else
		SAY(pen, " delay = \"%uns\";", chance(pen, 10) ? 0 : spread(pen, 10, 5000));
	pen->mtu_bytes = (const unsigned int[]){600, 1500, 4200, 9216}[between(pen, 0, 3)];
	SAY(pen, " mtu = %u;", pen->mtu_bytes);
	if (chance(pen, 30))
		SAY(pen, " reaction = \"%uns\";", spread(pen, 10, 5000));
	if (chance(pen, 25))
		SAY(pen, " latency = \"%uns\";", spread(pen, 10, 3000));
	if (chance(pen, 20))
		SAY(pen, " cut_through = true;");
	if (chance(pen, 20))
		SAY(pen, " queueing = \"fifo\";");
	if (chance(pen, 20))
		SAY(pen, " trust = \"pcp\";");
	if (chance(pen, 25))
		draw_ipv6(pen);
	if (chance(pen, 15))
		SAY(pen, " vlan = %u;", between(pen, 2, 4094));
	if (chance(pen, 10))
		SAY(pen, " %s;",
		    pen->has_credits ? "lldp = { enabled = true; }"
				     : ONE_OF(pen, "lldp = { enabled = true; }",
					      "dcbx = { willing = false; }"));
	/* Only a link that is down loses so many packets in a row. */
	if (chance(pen, 15))
		SAY(pen, " bfd = { interval = \"%uus\"; multiplier = 200; };",
		    spread(pen, 10, 1000));
	if (chance(pen, 50))
		SAY(pen, " lacp = { enabled = true; };");
	SAY(pen, "\n  buffer = { size = %" PRIu64 ";", fixed_bytes + spread(pen, 20000, 4000000));
	SAY(pen, " cell = %s;", ONE_OF(pen, "64", "144", "208", "256", "1024"));
	SAY(pen, " alpha = \"%s\";", ONE_OF(pen, "1/32", "1/8", "1", "8"));
	if (fault(pen, 10, HAZARD_HEADROOM_POOL))
		SAY(pen, " headroom_pool = %u;", spread(pen, 10000, 1000000));
	SAY(pen, " };\n  mac_entries = 1024; verify_icrc = \"all\";\n");
	draw_reduction(pen);
	draw_watchdog(pen);
	draw_balance(pen);
}

void draw_impairment(struct pen *pen)
{
	SAY(pen, " impair = { delay = \"%uns\";", spread(pen, 1, 10000));
	if (chance(pen, 30))
		SAY(pen, " jitter = \"%uns\";", spread(pen, 1, 5000));
	if (chance(pen, 30))
		SAY(pen, " mark = \"5%%\";");
	if (fault(pen, 40, HAZARD_LOSS))
		SAY(pen, " loss = \"%s\";", ONE_OF(pen, "0.1%", "1%", "3%"));
	if (fault(pen, 20, HAZARD_CORRUPTION))
		SAY(pen, " corrupt = \"1%%\";");
	if (fault(pen, 25, HAZARD_DUPLICATION))
		SAY(pen, " duplicate = \"2%%\";");
	if (fault(pen, 25, HAZARD_REORDERING))
		SAY(pen, " reorder = \"2%%\"; reorder_delay = \"%uns\";", spread(pen, 100, 50000));
	SAY(pen, " };");
}

/* What makes one host differ from the others. */
void draw_quirks(struct pen *pen)
{
	if (chance(pen, 15) && !pen->has_servers)
		SAY(pen, " speed = \"%s\";", ONE_OF(pen, "10G", "40G", "200G"));
	if (chance(pen, 15) && !pen->has_servers)
		SAY(pen, " endpoints = %u;", between(pen, 2, 3));
	if (fault(pen, 2, HAZARD_SHORT_HEADROOM))
		SAY(pen, " obey_pfc = false;");
	if (chance(pen, 10))
		draw_impairment(pen);
}

/* With `switches`, the hosts are dealt among those. Otherwise a fabric has made them. */
static void draw_hosts(struct pen *pen, unsigned int switches)
{
	SAY(pen, "hosts = {\n");
	for (unsigned int i = 0; i < pen->hosts && !pen->is_large; i++) {
		SAY(pen, "  h%u = {", i);
		if (switches > 0)
			SAY(pen, " link = \"s%u.p%u\";", i % switches, i / switches);
		draw_quirks(pen);
		SAY(pen, " };\n");
	}
	SAY(pen, "};\n");
}

/* Only virtual time needs no keys. Without MACsec built in, the same seed draws the same rest. */
void draw_macsec(struct pen *pen)
{
	if (!chance(pen, 20) || pen->scenario->workers > 0)
		return;
	SAY(pen, "  macsec = { enabled = %s;", WEIR_HAS_MACSEC ? "true" : "false");
	SAY(pen, " cipher = \"%s\";", ONE_OF(pen, "gcm-aes-128", "gcm-aes-xpn-256"));
	/* An impairment cannot tell a protected pause from data, and would lose it too. */
	SAY(pen, " pfc = \"%s\"; };\n", pen->faulty ? "clear" : "protected");
}

static void draw_star(struct pen *pen)
{
	pen->hosts = between(pen, 2, 12);
	draw_macsec(pen);
	SAY(pen, "  mode = \"%s\";\n};\n", ONE_OF(pen, "bridge", "bridge", "router"));
	pen->has_bonds = !pen->squeezes && chance(pen, 25);
	SAY(pen, "fabric = { topology = \"star\"; hosts = %u; host_links = %u; };\n", pen->hosts,
	    pen->has_bonds ? between(pen, 2, 3) : 1);
	draw_hosts(pen, 0);
}

static void draw_leaf_spine(struct pen *pen)
{
	/* So large that virtual time divides it into regions. */
	pen->is_large = pen->scenario->workers == 0 && chance(pen, 10);

	const unsigned int leaves = pen->is_large ? 16 : between(pen, 2, 4);
	const unsigned int spines = pen->is_large ? 6 : between(pen, 1, 3);
	const unsigned int hosts_per_leaf = pen->is_large ? 2 : between(pen, 1, 3);

	pen->hosts = leaves * hosts_per_leaf;
	pen->has_servers = chance(pen, 15);
	SAY(pen, "};\nfabric = { topology = \"leaf-spine\"; leaves = %u; spines = %u;", leaves,
	    spines);
	SAY(pen, " hosts_per_leaf = %u; planes = %u;", hosts_per_leaf, 1 + pen->has_servers);
	if (chance(pen, 30))
		SAY(pen, " uplink_speed = \"%s\";", ONE_OF(pen, "25G", "100G", "800G"));
	SAY(pen, " links = %u; };\n", chance(pen, 20) ? 2 : 1);
	draw_hosts(pen, 0);
}

static void draw_fat_tree(struct pen *pen)
{
	const unsigned int gpus = 1U << between(pen, 0, 2);

	pen->hosts = 8;
	pen->has_servers = gpus > 1;
	SAY(pen,
	    "};\nfabric = { topology = \"fat-tree\"; k = 4; hosts_per_leaf = 1; gpus = %u; };\n",
	    gpus);
	draw_hosts(pen, 0);
}

static void draw_rail(struct pen *pen)
{
	const unsigned int servers = between(pen, 2, 4), gpus = between(pen, 2, 3);

	pen->hosts = servers * gpus;
	pen->has_servers = true;
	SAY(pen, "};\nfabric = { topology = \"rail\"; servers = %u; gpus = %u; spines = 2;",
	    servers, gpus);
	SAY(pen, " %s };\n", ONE_OF(pen, "pxn = true;", "pxn = false;", ""));
	draw_hosts(pen, 0);
}

/* Leaves the group of its ports open. */
static void begin_switch(struct pen *pen, unsigned int index, unsigned int hosts)
{
	SAY(pen, "  s%u = { ports = {", index);
	for (unsigned int p = 0; p < hosts; p++)
		SAY(pen, " p%u = {};", p);
}

/* Two bridges, and a wire between them. */
static void draw_chain(struct pen *pen)
{
	const unsigned int each = between(pen, 1, 4);

	pen->hosts = 2 * each;
	SAY(pen, "};\nswitches = {\n");
	for (unsigned int i = 0; i < 2; i++) {
		begin_switch(pen, i, each);
		SAY(pen, " up = { link = \"bump.p%u\"; }; }; };\n", i);
	}
	SAY(pen, "  bump = { mode = \"wire\"; ports = { p0 = {}; p1 = {}; };");
	if (chance(pen, 70))
		draw_impairment(pen);
	SAY(pen, " };\n};\n");
	draw_hosts(pen, 2);
}

/* Routers in a ring, whose shortest paths can deadlock. */
static void draw_ring(struct pen *pen)
{
	const unsigned int routers = between(pen, 3, 6), each = between(pen, 1, 2);

	pen->hosts = routers * each;
	SAY(pen, "  mode = \"router\";\n};\nswitches = {\n");
	for (unsigned int i = 0; i < routers; i++) {
		begin_switch(pen, i, each);
		SAY(pen, " prev = {}; next = { link = \"s%u.prev\"; }; }; };\n", (i + 1) % routers);
	}
	SAY(pen, "};\n");
	draw_hosts(pen, routers);
}

/* A dragonfly or a torus is drawn first, as the classes depend on it. */
static void draw_direct(struct pen *pen, uint64_t fixed_bytes)
{
	unsigned int channels;
	g_autofree char *fabric = draw_direct_fabric(pen, &channels);

	draw_classes(pen, channels);
	draw_defaults(pen, fixed_bytes);
	draw_macsec(pen);
	SAY(pen, "};\n%s", fabric);
	draw_hosts(pen, 0);
	pen->has_detours = true;
	pen->scenario->hazards |= pen->balancing;
}

/* Watchers may change nothing, and their shims are in every frame's way. */
static void draw_watchers(struct pen *pen)
{
	SAY(pen, "watch = { qps = { limit = %u; };", spread(pen, 1, 1024));
	SAY(pen, " depths = { enabled = %s; };", ONE_OF(pen, "true", "false"));
	SAY(pen, " microbursts = { threshold = %u; }; };\n", spread(pen, 2000, 100000));
}

void draw_lab(struct pen *pen, uint64_t fixed_bytes)
{
	/* Each closes the group of defaults. */
	static void (*const topologies[])(struct pen *) = {
		draw_star,	 draw_star,	  draw_star,	 draw_leaf_spine,
		draw_leaf_spine, draw_leaf_spine, draw_chain,	 draw_ring,
		draw_rail,	 draw_fat_tree,	  draw_chain,	 draw_deployed,
		draw_deployed,	 draw_deployed,	  draw_deployed, draw_deployed,
	};

	SAY(pen, "format = 1;\n");
	SAY(pen, "tester = { ring_slots = %u; };\n", 1U << between(pen, 5, 8));
	if (chance(pen, 8))
		draw_watchers(pen);
	if (pen->scenario->seed % DIRECT_EVERY == 0) {
		draw_direct(pen, fixed_bytes);
		return;
	}
	draw_classes(pen, 1);
	draw_defaults(pen, fixed_bytes);

	void (*const draw)(struct pen *) =
		topologies[weir_rng_below(&pen->rng, WEIR_DIM(topologies))];

	draw(pen);
	pen->has_detours = pen->has_bonds || (draw != draw_star && draw != draw_chain);
	pen->scenario->hazards |= pen->has_detours ? pen->balancing : 0;
}
