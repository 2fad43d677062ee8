/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device does with real RC traffic. */
#include "qualify/switch/roce.h"

#include "qualify/harness/rc_load.h"

/* Of the ceiling: a goodput above this shows that the port is no bottleneck. */
#define TOO_FAST 1.2
/* Of an incast across a fabric, where each sender has several switches to fill. */
#define FABRIC_SENDERS 4
/* Of a ring across a fabric. Its bytes grow with the square of this. */
#define FABRIC_RANKS 32

static int incast(struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	struct weir_rc_load load = {0};

	weir_rc_watch(&load, tester, weir_rc_add_incast(&load, c, 1, tester->port_count - 1));

	int rc = weir_load_run(c, &load.trial, weir_rc_went_well);

	if (rc != 0)
		return rc;

	const struct weir_job_report *job = &load.trial.jobs[0];
	uint64_t pause_frames = 0;

	for (unsigned int i = 1; i < tester->port_count; i++)
		pause_frames +=
			load.trial.ports[i].counters->priorities[c->priority].xoff_rx_frames;
	weir_rc_judge(c, &load, "goodput", "goodput_bps", 1);
	weir_case_measured(c, "fairness", job->fairness, NAN);
	weir_case_measured(c, "pfc_frames", (double)pause_frames, NAN);
	if (pause_frames > 0 || c->failed)
		return 0;
	if (weir_rc_goodput_bps(job) > TOO_FAST * load.ceiling_bps)
		weir_case_fail(c, "no sender was paused, and %s got %s: more than its port's speed",
			       weir_tester_name(tester, 0),
			       WEIR_SHOW_RATE(weir_rc_goodput_bps(job)));
	else if (weir_rc_tester_was_late(tester, &load.trial))
		return WEIR_FAIL(c->err, EAGAIN,
				 "the tester sent too slowly for any sender to be paused");
	else
		weir_case_skip(c, "no sender was paused, so the incast did not need PFC");
	return 0;
}

/* In a ring, what each rank sends in a second is the bus bandwidth of nccl-tests. */
static int allreduce(struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	const unsigned int ranks = tester->port_count, steps = 2 * (ranks - 1);
	const uint64_t line_bps = weir_load_line_bps(tester, ranks);
	/* Each step waits for the last, so it must be long beside the device's latency. */
	const uint64_t step_ps = weir_load_span_ps(tester) / (tester->live ? 2 : 8);
	const uint64_t size_bytes = ranks * weir_ps_to_bytes(step_ps, line_bps);
	struct weir_rc_load load = {.ceiling_bps =
					    ranks * weir_rc_efficiency(tester) * (double)line_bps};

	weir_rc_add(
		&load, c,
		(struct weir_rc_job){.allreduce = true, .count = ranks, .size_bytes = size_bytes});
	weir_rc_watch(&load, tester, steps * step_ps);

	int rc = weir_load_run(c, &load.trial, weir_rc_went_well);

	if (rc != 0)
		return rc;
	weir_rc_judge(c, &load, "the bus bandwidth", "busbw_bps", ranks);
	weir_case_measured(c, "algbw_bps", weir_rc_goodput_bps(&load.trial.jobs[0]) / steps, NAN);
	weir_case_measured(c, "size_bytes", (double)size_bytes, NAN);
	return 0;
}

const struct weir_test weir_roce_tests[] = {
	{"roce-incast", "all ports write to one, and PFC alone keeps them from loss", 3,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_OBEDIENCE, incast, .coverage = WEIR_COVERS_PORTS_IN_TURN,
	 .fabric_ports = FABRIC_SENDERS + 1},
	{"roce-dcqcn", "how soon DCQCN shares a port fairly with flows that join", 3,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_ECN | WEIR_NEEDS_OBEDIENCE, weir_roce_dcqcn,
	 .most_ports = WEIR_ROCE_DCQCN_SENDERS + 1, .fabric_ports = WEIR_ROCE_DCQCN_SENDERS + 1},
	{"roce-allreduce", "the bus bandwidth of a ring of all ports", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_OBEDIENCE, allreduce, .coverage = WEIR_COVERS_GROUPS,
	 .fabric_ports = FABRIC_RANKS},
	{"roce-next-hops", "how evenly, and in what order, a router uses a route's next hops", 3,
	 WEIR_NEEDS_LOSSY | WEIR_NEEDS_ONE_SWITCH, weir_roce_next_hops,
	 .coverage = WEIR_COVERS_SWITCH, .most_ports = WEIR_ROCE_MOST_HOPS + 1},
	{0},
};
