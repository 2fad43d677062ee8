/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile's file, then the file `table` that it may name. Each further part is a --set. */
#include "reader/loader.h"
#include "rehearse.h"
#include "scene.h"

#define MAX_OVERRIDES 16
#define JOB(keys) "format = 1;\njobs = { j = { " keys " }; };\n"
#define EVENTS \
	"events = {\n" \
	"  a = { kind = \"link-down\"; at = \"1us\"; duration = \"2us\"; link = \"h0\"; };\n" \
	"  b = { kind = \"link-speed\"; at = 0; link = \"s0.p1\"; speed = \"10G\"; };\n" \
	"  c = { kind = \"bit-errors\"; at = 0; link = \"s0-h2\"; bit_error_rate = 0.001; };\n" \
	"  d = { kind = \"stuck-pause\"; at = 0; host = \"h1\"; priorities = [3]; }; };\n" \
	"expect = [\"jobs.j.goodput_bps > 1G\", \"totals.drops <= 0\"];\n"

static bool run(struct bytes input)
{
	char *overrides[MAX_OVERRIDES];
	struct weir_spec_source source = {
		.lab_text = SMALL_LAB "fabric = { topology = \"star\"; hosts = 9; };\n"
				      "defaults = { mac_entries = 32; resolve = false; };\n",
		.profile_path = save("profile.cfg", next_part(&input)),
		.overrides = (const char *const *)overrides,
	};

	save("table", next_part(&input));
	while (input.at != NULL && source.override_count < MAX_OVERRIDES)
		overrides[source.override_count++] = text_copy(next_part(&input));

	const bool accepted = rehearse(&source);

	while (source.override_count > 0)
		free(overrides[--source.override_count]);
	return accepted;
}

static void add_profile(const char *text)
{
	if (strstr(text, "\"data/") == NULL)
		ADD_SEED("%s", text);
}

static void add_cdf(const char *text)
{
	ADD_SEED(JOB("pattern = \"background\"; cdf = \"table\"; load = 0.4; duration = \"2ms\";")
			 SEPARATOR "%s",
		 text);
}

static void add_matrix(const char *text)
{
	ADD_SEED(JOB("pattern = \"matrix\"; file = \"table\";") SEPARATOR "%s", text);
}

static void seed(void)
{
	static const char *const more[] = {
		JOB("pattern = \"broadcast\"; ranks = \"h0-h3\"; size = 900; algorithm = "
		    "\"tree\";\n"
		    "root = 1; chunk = 256; channels = 2; qps = 2; placement = "
		    "\"round-robin\";") SEPARATOR SEPARATOR "hosts.h0.endpoints=2" SEPARATOR
							    "transport.window=2",
		JOB("pattern = \"allreduce\"; ranks = [\"h0\", \"h2-h4:0\"]; sizes = [64, "
		    "512];\n"
		    "algorithm = \"halving-doubling\"; transport = { congestion = "
		    "\"dcqcn\";\n"
		    "dcqcn = { preset = \"paper\"; g = 0.5; alpha_period = \"1us\"; hyper "
		    "= \"1G\"; };"
		    "};"),
		JOB("pattern = \"reduce\"; ranks = \"h0-h3\"; size = 900; root = 2; chunk = 256;"),
		JOB("pattern = \"gather\"; ranks = \"all\"; sizes = [5, 900]; root = \"h1\";"),
		JOB("pattern = \"training\"; ranks = \"h0-h3:0\"; gpu_flops = 1e12;\n"
		    "model = { layers = 3; hidden = 8; experts = 2; }; batch = { sequence = 4; };\n"
		    "parallel = { pp = 2; ep = 2; }; checkpoint = { to = \"h0-h4/4\"; };")
			SEPARATOR SEPARATOR "jobs.*.iterations=2",
		JOB("pattern = \"scatter\"; ranks = \"all\"; size = 900; compute = \"1us\";"),
		JOB("pattern = \"send-receive\"; from = \"h0\"; to = \"h1\"; size = 9000;\n"
		    "transport = { out_of_order = true; reorder_window = 64; retries = 1; };")
			EVENTS,
	};

	for_each_shipped("traffic-profiles/*.cfg", add_profile);
	for_each_shipped("traffic-profiles/data/*.cdf", add_cdf);
	for_each_shipped("traffic-profiles/data/*.cm", add_matrix);
	add_cdf("4000.0\n1000 0\n2000 0.5\n6000 1.0\n");
	add_matrix("0->1 id 1 msg start 2.5 size 900 recv_done_trigger 1\n"
		   "0->1 id 1 msg 2 start 0 size 70 addon\n"
		   "1->2 id 2 msg trigger 2 size 8\n"
		   "1->2 id 2 msg trigger 1 size 8 send_done_trigger 2\n"
		   "trigger id 1 oneshot\ntrigger id 2 multishot\n");
	add_matrix("0->1 start 4000 size 9\n" SEPARATOR "jobs.j.time_unit=ns");
	for (unsigned int i = 0; i < WEIR_DIM(more); i++)
		add_profile(more[i]);
}

const struct target target = {.is_text = true, .seed = seed, .run = run};
