/* SPDX-License-Identifier: BSD-3-Clause */
/* Delivery in any order, with selective recovery. */
#include "rig.h"

#define ANY_ORDER "transport.out_of_order=true"
#define REORDER_PS (100 * WEIR_US)
#define MIDDLE WEIR_OP_WRITE_MIDDLE
#define LONG_WRITE "jobs.j.size=2048000"

struct fault {
	const char *name;
	const char *override;
	struct loss losses[3];
	const char *from_h1;
	uint64_t naks;
	uint64_t timeouts;
};

/* clang-format off */
static const struct fault faults[] = {
	{"the first frame", NULL, {{WEIR_OP_WRITE_FIRST, 100, 1}}, "100-109 100", 1, 0},
	{"a frame of a SEND", "jobs.j.verb=send", {{WEIR_OP_SEND_MIDDLE, 104, 1}},
	 "100-109 104", 1, 0},
	{"a run of frames", NULL, {{MIDDLE, 103, 1}, {MIDDLE, 104, 1}, {MIDDLE, 105, 1}},
	 "100-109 103-105", 1, 0},
	{"two frames", NULL, {{MIDDLE, 102, 1}, {MIDDLE, 106, 1}}, "100-109 102 106", 2, 0},
	{"the retransmission too", NULL, {{MIDDLE, 104, 2}}, "100-109 104 104", 2, 0},
	{"the NAK", NULL, {{MIDDLE, 104, 1}, {WEIR_OP_ACK, 104, 1}}, "100-109 104", 2, 0},
	{"the last frame", NULL, {{WEIR_OP_WRITE_LAST, 109, 1}}, "100-109 100 109", 0, 1},
	{"the last three", NULL, {{MIDDLE, 107, 1}, {MIDDLE, 108, 1}, {WEIR_OP_WRITE_LAST, 109, 1}},
	 "100-109 100 109 107-108", 1, 1},
	{"the last ACK", NULL, {{WEIR_OP_ACK, 109, 1}}, "100-109 100 109", 0, 1},
	{"a run across the wrap", "transport.first_psn=16777212",
	 {{MIDDLE, 16777215, 1}, {MIDDLE, 0, 1}}, "16777212-16777215 0-5 16777215 0", 1, 0},
};
/* clang-format on */

static void only_what_is_missing_is_sent_again(UNUSED void **state)
{
	for (const struct fault *fault = faults; fault < faults + RTE_DIM(faults); fault++) {
		struct rig *rig = RIG(ANY_ORDER, fault->override);

		print_message("losing %s\n", fault->name);
		memcpy(rig->losses, fault->losses, sizeof(fault->losses));
		rig_deliver(rig);
		assert_psns(rig, 1, fault->from_h1);
		assert_int_equal(rig->counters.nak_tx_frames, fault->naks);
		assert_int_equal(rig->counters.timeouts, fault->timeouts);
		rig_destroy(rig);
	}
}

static void naks_name_the_run_and_back_off(UNUSED void **state)
{
	struct rig *rig = RIG(ANY_ORDER, "transport.timeout=1s");

	rig->losses[0] = (struct loss){MIDDLE, 103, 9};
	rig->losses[1] = (struct loss){MIDDLE, 104, 9};
	rig_deliver(rig);
	for (size_t i = 0; i < 8; i++) {
		const struct sent *nak = rig_roce(rig, 0, i);

		assert_int_equal(nak->syndrome, WEIR_SYNDROME_NAK_SEQUENCE);
		assert_int_equal(nak->psn, 103);
		assert_int_equal(nak->msn, 2);
		assert_int_equal(rig_roce(rig, 0, i + 1)->time_ps - nak->time_ps,
				 REORDER_PS << RTE_MIN(i, (size_t)6));
	}
	rig_destroy(rig);
}

static int take_nothing(UNUSED struct rte_mempool *pool, UNUSED void **frames,
			UNUSED unsigned int count)
{
	return -ENOBUFS;
}

static void a_nak_that_finds_no_frame_is_sent_once_there_is_one(UNUSED void **state)
{
	struct rig *rig = RIG(ANY_ORDER, "defaults.resolve=false");
	struct rte_mempool empty = {.ops_index = RTE_MEMPOOL_MAX_OPS_IDX - 1};
	const uint64_t refilled_ps = REORDER_PS + 20 * WEIR_US;

	/* A heap pool never runs dry, so a mempool whose driver has nothing stands in for it. */
	rte_mempool_ops_table.ops[empty.ops_index].dequeue = take_nothing;
	rig->losses[0] = (struct loss){MIDDLE, 103, 1};
	weir_sim_advance(&rig->sim, REORDER_PS, UINT64_MAX);
	rig->sim.pool.mempool = &empty;
	weir_sim_advance(&rig->sim, refilled_ps, UINT64_MAX);
	assert_true(rig->sim.pool.ran_dry);
	rig->sim.pool.mempool = NULL;
	rig_deliver(rig);
	assert_int_equal(rig_roce(rig, 0, 0)->psn, 103);
	assert_in_range(rig_roce(rig, 0, 0)->time_ps, refilled_ps, refilled_ps + 20 * WEIR_US);
	rig_destroy(rig);
}

static void a_new_gap_does_not_inherit_the_backoff(UNUSED void **state)
{
	struct rig *rig = RIG(ANY_ORDER, "transport.timeout=1s", "jobs.j.iterations=2");

	rig->losses[0] = (struct loss){MIDDLE, 103, 7};
	rig->losses[1] = (struct loss){MIDDLE, 113, 1};
	rig_deliver(rig);
	assert_psns(rig, 1, "100-109 103 103 103 103 103 103 103 110-119 113");
	assert_in_range(rig_roce(rig, 1, 27)->time_ps - rig_roce(rig, 1, 21)->time_ps, REORDER_PS,
			REORDER_PS + 10 * WEIR_US);
	rig_destroy(rig);
}

static void the_sender_stays_within_the_reorder_window(UNUSED void **state)
{
	struct rig *rig =
		RIG(ANY_ORDER, LONG_WRITE, "transport.reorder_window=64", "transport.ack_every=1");

	rig->losses[0] = (struct loss){MIDDLE, 101, 1};
	rig_deliver(rig);
	assert_psns(rig, 1, "100-164 101 165-2099");
	assert_int_equal(rig->counters.out_of_sequence_frames, 0);
	rig_destroy(rig);
}

/* A round trip is about 50 frames. */
static void a_small_reorder_window_keeps_the_wire_busy(UNUSED void **state)
{
	struct rig *plain = RIG(LONG_WRITE);
	struct rig *rig = RIG(ANY_ORDER, LONG_WRITE, "transport.reorder_window=128",
			      "transport.ack_every=128");

	rig_deliver(plain);
	rig_deliver(rig);
	assert_int_equal(rig->report.elapsed_ps, plain->report.elapsed_ps);
	rig_destroy(plain);
	rig_destroy(rig);
}

/* In place of the lab's network: a link between h0 and h1 that loses, copies and delays frames. */
struct havoc {
	unsigned int loss_percent;
	unsigned int copy_percent;
	uint64_t most_delay_ps;
	struct rig *rig;
	struct weir_port *ports[2];
	struct weir_fifo frames[2]; /* on their way to each, in no order */
	uint64_t lost_data_frames;
};

static void carry(struct havoc *havoc, unsigned int to, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct rig *rig = havoc->rig;
	const bool lost = weir_rng_below(&rig->rng, 100) < havoc->loss_percent;
	const bool copied = weir_rng_below(&rig->rng, 100) < havoc->copy_percent;
	struct weir_headers headers;

	if (weir_parse(weir_frame_data(frame), frame->data_len, weir_frame_bytes(frame),
		       &headers) == WEIR_FRAME_ROCE)
		havoc->lost_data_frames += lost && to == 0;
	for (int i = lost ? 0 : 1 + copied; i > 0; i--) {
		struct rte_mbuf *copy = weir_pool_get(&rig->sim.pool);

		memcpy(weir_frame_data(copy), weir_frame_data(frame), frame->data_len);
		weir_frame_set_held(copy, frame->data_len);
		*weir_frame_meta(copy) = *weir_frame_meta(frame);
		weir_frame_meta(copy)->arrival_ps =
			now_ps + weir_rng_below(&rig->rng, havoc->most_delay_ps);
		weir_fifo_push(&havoc->frames[to], copy);
	}
	weir_pool_put(&rig->sim.pool, frame);
}

static void poll_host(struct havoc *havoc, unsigned int host, uint64_t now_ps)
{
	struct weir_port *port = havoc->ports[host];
	struct weir_fifo coming = havoc->frames[host];
	struct rte_mbuf *frame;

	havoc->frames[host] = (struct weir_fifo){0};
	while (!weir_fifo_is_empty(&coming)) {
		frame = weir_fifo_pop(&coming);
		if (weir_frame_meta(frame)->arrival_ps <= now_ps)
			port->node->ops->rx(port, &frame, 1, now_ps);
		else
			weir_fifo_push(&havoc->frames[host], frame);
	}
	if (port->node->step_ps <= now_ps)
		port->node->ops->step(port->node, now_ps);
	if (port->node->ops->tx(port, &frame, 1, now_ps) == 1)
		carry(havoc, !host, frame, now_ps);
}

/* Each run has several QPs and messages, and takes the PSN through its wrap. */
static struct weir_traffic_counters wreak(struct havoc *havoc, uint64_t seed)
{
	static const uint32_t messages[] = {700, 5001, 1000000};
	struct rig *rig = SEEDED_RIG(
		seed, STAR, TEN_FRAMES, ANY_ORDER, "fabric.hosts=2", "jobs.j.qps=2",
		"jobs.j.size=400001", "transport.first_psn=16777100", "transport.retries=100",
		"transport.timeout=100us", "transport.reorder_timeout=12us",
		"defaults.resolve=false", SET("jobs.j.message", messages[seed % 3]),
		seed / 3 % 2 != 0 ? "jobs.j.verb=send" : "jobs.j.verb=write",
		seed / 6 % 2 != 0 ? "transport.reorder_window=64" : "transport.ack_every=3",
		seed / 12 % 2 != 0 ? "transport.congestion=dctcp" : "transport.congestion=none");
	struct weir_workload *workload = rig->sim.network.run.workload;

	havoc->rig = rig;
	havoc->ports[0] = rig_port(rig, "h0");
	havoc->ports[1] = rig_port(rig, "h1");
	for (uint64_t now_ps = 0; !weir_workload_has_stopped(workload) || rig->sim.pool.in_use > 0;
	     now_ps += 100 * WEIR_NS) {
		assert_true(now_ps < WEIR_S);
		poll_host(havoc, 0, now_ps);
		poll_host(havoc, 1, now_ps);
		weir_workload_poll(workload, 0, now_ps);
	}
	weir_workload_report(workload, 0, &rig->report);
	if (!rig->report.finished)
		fail_msg("seed %d: %s", (int)seed, rig->report.failure.text);

	const struct weir_traffic_counters counters = rig->report.traffic.counters;

	assert_int_equal(counters.delivered_bytes, 400001);
	assert_int_equal(counters.out_of_sequence_frames, 0);
	assert_int_equal(havoc->ports[0]->drops[WEIR_DROP_bad_request], 0);
	assert_int_equal(havoc->ports[1]->drops[WEIR_DROP_bad_request], 0);
	rig_destroy(rig);
	return counters;
}

static void reordering_within_the_timeout_costs_nothing(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 24; seed++) {
		const struct weir_traffic_counters counters = wreak(
			&(struct havoc){.copy_percent = 10, .most_delay_ps = 11 * WEIR_US}, seed);

		assert_true(counters.reordered_frames > 0 && counters.duplicate_frames > 0);
		assert_int_equal(counters.nak_tx_frames, 0);
		assert_int_equal(counters.retransmitted_frames, 0);
	}
}

static void each_lost_frame_is_sent_again_once(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 96; seed++) {
		struct havoc havoc = {.loss_percent = seed < 48 ? 2 : 20, .most_delay_ps = WEIR_US};
		const struct weir_traffic_counters counters = wreak(&havoc, seed);

		/* A timeout sends two frames that may not be missing. */
		assert_in_range(counters.retransmitted_frames, havoc.lost_data_frames,
				havoc.lost_data_frames + 2 * counters.timeouts);
	}
}

static void each_byte_comes_once_whatever_happens(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 48; seed++)
		wreak(&(struct havoc){.loss_percent = 10,
				      .copy_percent = 10,
				      .most_delay_ps = (seed < 24 ? 30 : 150) * WEIR_US},
		      seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_is_missing_is_sent_again),
		cmocka_unit_test(naks_name_the_run_and_back_off),
		cmocka_unit_test(a_nak_that_finds_no_frame_is_sent_once_there_is_one),
		cmocka_unit_test(a_new_gap_does_not_inherit_the_backoff),
		cmocka_unit_test(the_sender_stays_within_the_reorder_window),
		cmocka_unit_test(a_small_reorder_window_keeps_the_wire_busy),
		cmocka_unit_test(reordering_within_the_timeout_costs_nothing),
		cmocka_unit_test(each_lost_frame_is_sent_again_once),
		cmocka_unit_test(each_byte_comes_once_whatever_happens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
