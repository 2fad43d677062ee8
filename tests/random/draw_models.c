/* SPDX-License-Identifier: BSD-3-Clause */
/* Random jobs that model a real workload: inference, traces, matrices and background flows. */
#include <glib.h>
#include <sys/mman.h>

#include "draw.h"

static void draw_pool(struct pen *pen, const char *name, unsigned int first, unsigned int gpus,
		      const char *parallelism, unsigned int ways)
{
	SAY(pen, "\n    %s = { ranks = \"h%u-h%u:0\"; %s = %u;", name, first, first + gpus - 1,
	    parallelism, ways);
	SAY(pen, " batch = %u;", spread(pen, 1, 8));
	SAY(pen, " step_time = \"%uns\"; token_time = \"100ns\"; };", spread(pen, 100, 20000));
}

void draw_inference(struct pen *pen, const struct weir_lab *lab)
{
	const unsigned int pmtu_bytes = draw_pmtu_and_transport(pen, lab);
	const struct hosts hosts = draw_tenancy(pen);
	const unsigned int gpus = (hosts.last - hosts.first + 1) / 2;
	unsigned int replicas = gpus;
	const unsigned int ways = draw_ways(pen, &replicas, 2);
	const bool has_experts = chance(pen, 40);
	const char *parallelism = has_experts ? "ep" : "tp";

	SAY(pen, " pattern = \"inference\"; model = { layers = 2; kv_heads = 2; head_size = %u;",
	    spread(pen, 1, pmtu_bytes / 16));
	if (has_experts)
		SAY(pen, " experts = 4; experts_per_token = 2; hidden = %u;",
		    spread(pen, 1, pmtu_bytes / 4));
	SAY(pen, " };");
	draw_pool(pen, "prefill", hosts.first, gpus, parallelism, ways);
	draw_pool(pen, "decode", hosts.first + gpus, gpus, parallelism, ways);
	SAY(pen, "\n    requests = { rate = %u;", spread(pen, 20000, 1000000));
	SAY(pen, " count = %u;", between(pen, 1, 12));
	SAY(pen, " prompt = %u;", spread(pen, 1, 64));
	SAY(pen, " output = %u; };", between(pen, 1, 4));
}

/* In AICB's format for SimAI. The first row has all its collectives, so that something is sent. */
static void draw_trace(struct pen *pen, GString *file, unsigned int ranks, unsigned int pmtu_bytes)
{
	const unsigned int rows = between(pen, 1, 3);
	unsigned int left = ranks;

	SAY(pen, " pattern = \"trace\"; iterations = %u;", between(pen, 1, 2));
	SAY(pen, " algorithm = \"%s\"; file", ONE_OF(pen, "ring", "tree", "halving-doubling"));
	g_string_printf(file,
			"HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: %u ep: 1 pp: 1 "
			"all_gpus: %u\n%u\n",
			draw_ways(pen, &left, 4), ranks, rows);
	for (unsigned int row = 0; row < rows; row++) {
		g_string_append(file, "layer\t-1");
		/* Forward, backward for the inputs, and backward for the weights. */
		for (unsigned int part = 0; part < 3; part++) {
			g_string_append_printf(file, "\t%u", spread(pen, 1, 10000));
			g_string_append_printf(file, "\t%s",
					       row == 0 || chance(pen, 80)
						       ? ONE_OF(pen, "ALLREDUCE", "ALLGATHER",
								"REDUCESCATTER", "ALLTOALL")
						       : "NONE");
			g_string_append_printf(file, "\t%u", spread(pen, 1, 8 * pmtu_bytes));
		}
		g_string_append(file, "\t100\n");
	}
}

/* Each flow starts at a time of its own, or when the one before has arrived. */
static void draw_matrix(struct pen *pen, GString *file, unsigned int ranks, unsigned int pmtu_bytes)
{
	const unsigned int flows = between(pen, 1, 20);
	g_autoptr(GString) triggers = g_string_new(NULL);
	bool is_triggered = false;

	SAY(pen, " pattern = \"matrix\"; time_unit = \"us\"; file");
	for (unsigned int id = 1; id <= flows; id++) {
		const unsigned int from = between(pen, 0, ranks - 1);

		g_string_append_printf(file, "%u->%u id %u", from,
				       (from + between(pen, 1, ranks - 1)) % ranks, id);
		g_string_append_printf(file, " size %u", spread(pen, 1, 200 * pmtu_bytes));
		if (is_triggered)
			g_string_append_printf(file, " trigger %u", id - 1);
		else
			g_string_append_printf(file, " start %u", between(pen, 0, 50));
		is_triggered = id < flows && pen->scenario->workers <= 1 && chance(pen, 30);
		if (is_triggered) {
			g_string_append_printf(file, " recv_done_trigger %u", id);
			g_string_append_printf(triggers, "trigger id %u oneshot\n", id);
		}
		g_string_append_c(file, '\n');
	}
	g_string_append(file, triggers->str);
}

static void draw_background(struct pen *pen, GString *file, __rte_unused unsigned int ranks,
			    unsigned int pmtu_bytes)
{
	SAY(pen, " pattern = \"background\"; load = \"%u%%\";", between(pen, 30, 90));
	/* At 100G, the time of 60 full frames. */
	SAY(pen, " duration = \"%uns\"; cdf", 5001 + 5 * pmtu_bytes);
	g_string_printf(file, "0 0\n%u 60\n%u 100\n", pmtu_bytes, 8 * pmtu_bytes);
}

void draw_job_with_file(struct pen *pen, const struct weir_lab *lab)
{
	/* Each ends with the key that names its file. */
	static void (*const patterns[])(struct pen *, GString *, unsigned int, unsigned int) = {
		draw_trace, draw_trace, draw_matrix, draw_background};
	const unsigned int pmtu_bytes = draw_pmtu_and_transport(pen, lab);
	const struct hosts hosts = draw_tenancy(pen);
	struct scenario *scenario = pen->scenario;
	GString *file = g_string_new(NULL);

	SAY(pen, " ranks = \"h%u-h%u:0\";", hosts.first, hosts.last);
	patterns[weir_rng_below(&pen->rng, WEIR_DIM(patterns))](
		pen, file, hosts.last - hosts.first + 1, pmtu_bytes);
	scenario->data = g_string_free(file, false);
	scenario->data_fd = memfd_create("data", 0);
	if (dprintf(scenario->data_fd, "%s", scenario->data) < 0)
		abort();
	SAY(pen, " = \"/proc/self/fd/%d\";", scenario->data_fd);
}
