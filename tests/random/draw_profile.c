/* SPDX-License-Identifier: BSD-3-Clause */
/* A random profile for a lab. */
#include "draw.h"

/* About the most that a job sends, before any frame is sent again. */
#define JOB_FRAMES 4000

struct job {
	unsigned int pmtu_bytes;
	bool reads; /* it may */
};

static void draw_class(struct pen *pen)
{
	if (chance(pen, pen->has_uet ? 60 : 15))
		SAY(pen, " class = \"bulk\";");
	else if (pen->has_gold && chance(pen, 50))
		SAY(pen, " class = \"gold\";");
}

/* One that goes by ACKs, and so cannot READ; or NULL. */
static const char *draw_acked_congestion(struct pen *pen, const struct weir_lab *lab,
					 bool out_of_order)
{
	if (pen->has_whole_traces && pen->balancing == 0 && lab->direct == NULL && !out_of_order &&
	    chance(pen, 60))
		return "hpcc";
	return chance(pen, 25) ? ONE_OF(pen, "dctcp", "dctcp", "timely") : NULL;
}

/* One that leaves room for RoCE's headers, and for telemetry. */
static unsigned int draw_roce_pmtu(struct pen *pen, const struct weir_lab *lab)
{
	unsigned int pmtu_bytes = 256U << between(pen, 0, 4);

	while (pmtu_bytes + 84 + lab->telemetry_bytes > lab->ports[0].mtu_bytes)
		pmtu_bytes /= 2;
	return pmtu_bytes;
}

static struct job draw_rc(struct pen *pen, const struct weir_lab *lab)
{
	const bool out_of_order = chance(pen, 25);
	const char *acked = draw_acked_congestion(pen, lab, out_of_order);
	const struct job job = {draw_roce_pmtu(pen, lab), !out_of_order && acked == NULL};

	SAY(pen, "\n    transport = { pmtu = %u;", job.pmtu_bytes);
	SAY(pen, " congestion = \"%s\";", acked ?: ONE_OF(pen, "none", "none", "dcqcn"));
	SAY(pen, " dcqcn = { min_rate = \"500M\"; preset = \"%s\"; };",
	    ONE_OF(pen, "nvidia", "paper"));
	SAY(pen, " hpcc = { min_rate = \"500M\"; }; timely = { min_rate = \"500M\"; };");
	SAY(pen, "\n      timeout = \"%uus\";", spread(pen, 200, 20000));
	SAY(pen, " retries = %u;", fault(pen, 10, HAZARD_FEW_RETRIES) ? between(pen, 0, 3) : 1000);
	SAY(pen, " ack_every = %u;", spread(pen, 1, 256));
	if (chance(pen, 30))
		SAY(pen, " window = %u;", spread(pen, 1, 256));
	if (chance(pen, 40))
		SAY(pen, " first_psn = %u;", (1U << 24) - spread(pen, 1, 500));
	if (chance(pen, 25))
		SAY(pen, " connect = \"cm\"; cm_timeout = \"%uus\";", spread(pen, 500, 20000));
	if (out_of_order) {
		SAY(pen, " out_of_order = true; reorder_window = %u;", 1U << between(pen, 6, 10));
		SAY(pen, " reorder_timeout = \"%uus\";", spread(pen, 2, 200));
	}
	SAY(pen, " };\n   ");
	return job;
}

static struct job draw_uet(struct pen *pen, const struct weir_lab *lab)
{
	struct job job = {.pmtu_bytes = 256U << between(pen, 0, 4)};

	while (job.pmtu_bytes + 112 > lab->ports[0].mtu_bytes)
		job.pmtu_bytes /= 2;
	pen->scenario->hazards |= pen->has_detours || pen->has_bonds ? HAZARD_SPRAYING : 0;
	SAY(pen, "\n    transport = { protocol = \"uet\"; pmtu = %u;", job.pmtu_bytes);
	SAY(pen, " congestion = \"%s\";", ONE_OF(pen, "nscc", "nscc", "rccc", "rccc", "none"));
	SAY(pen, " nscc = { with_rccc = %s; };", ONE_OF(pen, "false", "false", "true"));
	SAY(pen, " entropy = \"%s\";", ONE_OF(pen, "bitmap", "oblivious", "reps"));
	SAY(pen, "\n      timeout = \"%uus\";", spread(pen, 200, 20000));
	SAY(pen, " retries = %u;", fault(pen, 10, HAZARD_FEW_RETRIES) ? between(pen, 0, 3) : 1000);
	if (chance(pen, 25))
		SAY(pen, " delivery = \"ordered\";");
	if (chance(pen, 30))
		SAY(pen, " entropy_values = %u;", 1U << between(pen, 0, 9));
	if (chance(pen, 30))
		SAY(pen, " ack_every = %u;", spread(pen, 1, 256));
	if (chance(pen, 20))
		SAY(pen, " window = %u;", spread(pen, 1, 256));
	if (chance(pen, 40))
		SAY(pen, " reorder_window = %u;", 1U << between(pen, 6, 8));
	if (chance(pen, 20))
		SAY(pen, " reorder_timeout = \"%uus\";", spread(pen, 2, 200));
	if (chance(pen, 20))
		SAY(pen, " ack_class = \"%s\";", ONE_OF(pen, "bulk", "roce"));
	if (chance(pen, 20))
		SAY(pen, " rccc = { oversubscription = %u; };", between(pen, 1, 8));
	SAY(pen, " };\n   ");
	return job;
}

static struct job draw_transport(struct pen *pen, const struct weir_lab *lab)
{
	return pen->has_uet && chance(pen, 80) ? draw_uet(pen, lab) : draw_rc(pen, lab);
}

unsigned int draw_pmtu_and_transport(struct pen *pen, const struct weir_lab *lab)
{
	return draw_transport(pen, lab).pmtu_bytes;
}

/* For a pattern in which about `transfers` of that size make up an iteration. */
static void draw_messages(struct pen *pen, struct job job, unsigned int transfers)
{
	const unsigned int iterations = chance(pen, 30) ? between(pen, 2, 3) : 1;
	const unsigned int most = job.pmtu_bytes * (1 + JOB_FRAMES / iterations / transfers);
	const unsigned int bytes = chance(pen, 15) ? spread(pen, 1, most) : between(pen, 1, most);

	SAY(pen, " size = %u; iterations = %u;", bytes, iterations);
	if (job.reads && chance(pen, 30))
		SAY(pen, " verb = \"read\";");
	else if (chance(pen, 50))
		SAY(pen, " verb = \"send\";");
	else if (chance(pen, 30))
		SAY(pen, " immediate = true;");
	if (chance(pen, 40))
		SAY(pen, " message = %u;", spread(pen, job.pmtu_bytes / 4, 20 * job.pmtu_bytes));
	if (chance(pen, 25))
		SAY(pen, " qps = %u;", between(pen, 2, 4));
	if (chance(pen, 15))
		SAY(pen, " channels = 2;");
}

struct hosts draw_tenancy(struct pen *pen)
{
	const unsigned int split = pen->first_tenant_hosts ?: pen->hosts;

	if (split < pen->hosts && chance(pen, 50))
		return (struct hosts){split, pen->hosts - 1};
	return (struct hosts){0, split - 1};
}

/* All to one. Returns how many hosts send. */
static unsigned int draw_ends(struct pen *pen)
{
	const struct hosts hosts = draw_tenancy(pen);
	const unsigned int to = between(pen, hosts.first, hosts.last);

	SAY(pen, " to = \"h%u:0\"; from = [", to);
	for (unsigned int host = hosts.first, listed = 0; host <= hosts.last; host++) {
		if (host != to)
			SAY(pen, "%s\"h%u\"", listed++ > 0 ? ", " : "", host);
	}
	SAY(pen, "];");
	return hosts.last - hosts.first;
}

static void draw_incast(struct pen *pen, const struct weir_lab *lab)
{
	const struct job job = draw_transport(pen, lab);

	if (chance(pen, 25))
		SAY(pen, " pattern = \"microburst\"; jitter = \"5us\"; period = \"%uus\";",
		    spread(pen, 5, 500));
	else
		SAY(pen, " pattern = \"incast\";");
	draw_messages(pen, job, draw_ends(pen));
}

static void draw_permutation(struct pen *pen, const struct weir_lab *lab)
{
	const struct job job = draw_transport(pen, lab);
	const struct hosts hosts = draw_tenancy(pen);

	SAY(pen, " pattern = \"permutation\"; ranks = \"h%u-h%u:0\";", hosts.first, hosts.last);
	draw_messages(pen, job, pen->hosts);
}

static void draw_collective(struct pen *pen, const struct weir_lab *lab)
{
	struct job job = draw_transport(pen, lab);
	const struct hosts hosts = draw_tenancy(pen);

	job.reads = false;
	SAY(pen, " ranks = \"h%u-h%u\"; pattern = %s;", hosts.first, hosts.last,
	    ONE_OF(pen, "\"allreduce\"", "\"allreduce\"; algorithm = \"tree\"; chunk = 20000",
		   "\"allreduce\"; algorithm = \"halving-doubling\"", "\"all-gather\"",
		   "\"reduce-scatter\"", "\"broadcast\"", "\"reduce\"; root = 1", "\"gather\"",
		   "\"scatter\"", "\"send-receive\"", "\"all-to-all\"", "\"all-to-all\"; skew = 2",
		   "\"all-to-all\"; algorithm = \"pairwise\""));
	if (chance(pen, 20))
		SAY(pen, " compute = \"10us\"; compute_jitter = \"20us\";");
	draw_messages(pen, job, 2 * pen->hosts);
}

static void draw_in_network(struct pen *pen, const struct weir_lab *lab)
{
	const struct job job = {.pmtu_bytes = draw_roce_pmtu(pen, lab)};

	SAY(pen, " pattern = \"allreduce\"; algorithm = \"in-network\"; ranks = \"h%u-h%u\";",
	    between(pen, 0, pen->hosts - 2), pen->hosts - 1);
	SAY(pen, "\n    transport = { pmtu = %u;", job.pmtu_bytes);
	SAY(pen, " timeout = \"%uus\";", spread(pen, 100, 5000));
	SAY(pen, " retries = %u;", fault(pen, 10, HAZARD_FEW_RETRIES) ? between(pen, 0, 3) : 1000);
	if (chance(pen, 30))
		SAY(pen, " window = %u;", spread(pen, 1, 256));
	if (chance(pen, 40))
		SAY(pen, " first_psn = %u;", (1U << 24) - spread(pen, 1, 100));
	SAY(pen, " };\n   ");
	if (chance(pen, 30))
		SAY(pen, " compute = \"10us\"; compute_jitter = \"%uus\";", spread(pen, 10, 2000));
	draw_messages(pen, job, 2 * pen->hosts);
}

unsigned int draw_ways(struct pen *pen, unsigned int *whole, unsigned int most)
{
	unsigned int ways = between(pen, 1, most);

	while (*whole % ways != 0)
		ways--;
	*whole /= ways;
	return ways;
}

static void draw_training(struct pen *pen, const struct weir_lab *lab)
{
	const bool is_in_network = draws_in_network(pen, lab, 80);
	const unsigned int pmtu_bytes =
		(is_in_network ? draw_rc : draw_transport)(pen, lab).pmtu_bytes;
	const struct hosts hosts = draw_tenancy(pen);
	unsigned int left = hosts.last - hosts.first + 1;
	const unsigned int tp = draw_ways(pen, &left, 3), pp = draw_ways(pen, &left, 3);

	SAY(pen, " pattern = \"training\"; ranks = \"h%u-h%u:0\";", hosts.first, hosts.last);
	SAY(pen, " parallel = { tp = %u; pp = %u; ep = %u; };", tp, pp, draw_ways(pen, &left, 3));
	SAY(pen, " model = { layers = 3; hidden = %u; experts = 6;", spread(pen, 1, pmtu_bytes));
	SAY(pen, " parameters = %u; };", spread(pen, 100, 50 * pmtu_bytes));
	SAY(pen, " batch = { sequence = 2; micro_batches = %u; };", between(pen, 1, 3));
	if (is_in_network)
		SAY(pen, " algorithm = \"in-network\"; gpu_flops = 1e10;");
	else
		SAY(pen, " optimizer = \"%s\"; gpu_flops = 1e10;", ONE_OF(pen, "plain", "sharded"));
	SAY(pen, " compute_jitter = \"%uus\";", between(pen, 0, 50));
	SAY(pen, " iterations = %u;", between(pen, 1, 2));
	SAY(pen, " qps = %u;", between(pen, 1, 2));
	SAY(pen, " message = %u;", pmtu_bytes << between(pen, 0, 4));
}

static void draw_rpc(struct pen *pen, const struct weir_lab *lab)
{
	const unsigned int most_bytes = 4 * draw_pmtu_and_transport(pen, lab);

	SAY(pen, " pattern = \"rpc\"; calls = %u;", between(pen, 1, 40));
	SAY(pen, " request = %u;", spread(pen, 1, most_bytes));
	SAY(pen, " response = %u;", spread(pen, 1, most_bytes));
	SAY(pen, " outstanding = %u;", spread(pen, 1, 16));
	draw_ends(pen);
}

static void draw_stream(struct pen *pen, const struct weir_lab *lab)
{
	SAY(pen, " pattern = \"stream\"; frame = %u;", spread(pen, 100, lab->ports[0].mtu_bytes));
	SAY(pen, " protocol = \"%s\";", ONE_OF(pen, "roce", "udp"));
	SAY(pen, " ecn_capable = %s;", ONE_OF(pen, "true", "false"));
	SAY(pen, " rate = \"%s\";", ONE_OF(pen, "30%", "100%", "100%"));
	SAY(pen, " flows = %u;", spread(pen, 1, 16));
	SAY(pen, " frames = %u;", between(pen, 1, 2 * JOB_FRAMES / pen->hosts));
	draw_ends(pen);
}

/* Frames that waste most of a cell, at full speed, into a port that sends nothing. */
static void draw_squeeze(struct pen *pen, const struct weir_lab *lab)
{
	const unsigned int cell_bytes = lab->nodes[0].sw.buffer.cell_bytes;
	const unsigned int bytes = RTE_ALIGN_MUL_CEIL(100, cell_bytes) + 1;

	SAY(pen, "  squeeze = { pattern = \"stream\"; protocol = \"udp\"; from = \"h1:0\"; to = "
		 "\"h0:0\";");
	SAY(pen, " frame = %u; frames = %u; };\n", RTE_MIN(bytes, lab->ports[0].mtu_bytes),
	    3 * JOB_FRAMES);
	if (!pen->has_credits)
		SAY(pen, "  block = { pattern = \"pause-storm\"; from = \"h0\"; duration = "
			 "\"2ms\"; };\n");
}

static void draw_jobs(struct pen *pen, const struct weir_lab *lab)
{
	static void (*const patterns[])(struct pen *, const struct weir_lab *) = {
		draw_incast,   draw_incast, draw_incast, draw_permutation, draw_collective,
		draw_training, draw_rpc,    draw_stream, draw_stream,	   draw_inference,
	};

	SAY(pen, "jobs = {\n");
	if (pen->squeezes)
		draw_squeeze(pen, lab);
	for (unsigned int i = pen->squeezes ? between(pen, 0, 1) : between(pen, 1, 3); i > 0; i--) {
		const unsigned int start_us = between(pen, 0, 20);

		SAY(pen, "  j%u = { start = \"%uus\";", i, start_us);
		if (i > 1 && start_us % 5 == 0)
			SAY(pen, " after = \"j%u\";", i - 1);
		if (chance(pen, 10))
			SAY(pen, " warmup = \"%uns\";", spread(pen, 1, 5000));
		draw_class(pen);
		if (draws_in_network(pen, lab, i == 1 ? 85 : 35))
			draw_in_network(pen, lab);
		else if (pen->scenario->data == NULL && chance(pen, 15))
			draw_job_with_file(pen, lab);
		else
			patterns[weir_rng_below(&pen->rng, WEIR_DIM(patterns))](pen, lab);
		SAY(pen, " };\n");
	}
	if (chance(pen, 10) && !pen->has_bonds && !pen->has_credits) {
		SAY(pen, "  storm = { pattern = \"pause-storm\"; from = \"h%u\";",
		    between(pen, 0, pen->hosts - 1));
		SAY(pen, " duration = \"%uus\"; };\n", spread(pen, 10, 1000));
	}
	SAY(pen, "};\n");
}

/* Leaves its group open. Hosts resolve their neighbours before any event. */
static void begin_event(struct pen *pen, const char *name)
{
	SAY(pen, "  %s = { at = \"%uns\";", name, spread(pen, 1000, 300000));
}

static void draw_link(struct pen *pen, const struct weir_lab *lab, const char *kind)
{
	const struct weir_port_spec *port = &lab->ports[between(pen, 0, lab->port_count - 1)];

	SAY(pen, " kind = \"%s\"; link = \"%s.%s\";", kind, lab->nodes[port->node].name,
	    port->name);
}

static void end_event(struct pen *pen)
{
	SAY(pen, " duration = \"%uus\"; };\n", spread(pen, 1, 1000));
}

static void draw_events(struct pen *pen, const struct weir_lab *lab)
{
	SAY(pen, "events = {\n");
	for (unsigned int i = 0;
	     i < 2 && fault(pen, 25, HAZARD_LINK_DOWN | (pen->has_detours ? HAZARD_BALANCING : 0));
	     i++) {
		begin_event(pen, i == 0 ? "cut" : "cut2");
		draw_link(pen, lab, "link-down");
		if (fault(pen, 20, HAZARD_LINK_GONE))
			SAY(pen, " };\n");
		else
			end_event(pen);
	}
	if (fault(pen, pen->has_liveness ? 60 : 10, HAZARD_LINK_DOWN)) {
		begin_event(pen, "hush");
		draw_link(pen, lab, "link-silent");
		end_event(pen);
	}
	if (fault(pen, 15, HAZARD_BIT_ERRORS)) {
		begin_event(pen, "optic");
		draw_link(pen, lab, "bit-errors");
		SAY(pen, " bit_error_rate = %s;", ONE_OF(pen, "1e-6", "1e-5", "1e-3"));
		end_event(pen);
	}
	if (fault(pen, 15, 0)) {
		begin_event(pen, "slow");
		draw_link(pen, lab, "link-speed");
		SAY(pen, " speed = \"%s\";", ONE_OF(pen, "1G", "10G"));
		end_event(pen);
	}
	if (chance(pen, pen->has_credits ? 25 : 10)) {
		begin_event(pen, "hang");
		SAY(pen, " kind = \"stuck-pause\"; host = \"h%u.p0\";",
		    between(pen, 0, pen->hosts - 1));
		end_event(pen);
	}
	/* No pause storm stops a class with credits. */
	if (pen->squeezes && pen->has_credits)
		SAY(pen, "  block = { at = \"1us\"; kind = \"stuck-pause\"; host = \"h0.p0\"; "
			 "duration = \"2ms\"; };\n");
	SAY(pen, "};\n");
}

void draw_profile(struct pen *pen, const struct weir_lab *lab)
{
	SAY(pen, "format = 1;\n");
	draw_jobs(pen, lab);
	if (!pen->is_large)
		draw_events(pen, lab);
}
