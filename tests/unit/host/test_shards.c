/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two hosts in shards, on a made-up NIC that hashes frames over its queues and has no rate of its
 * own. The workers take turns on one thread and one clock, in random order.
 */
#include <glib.h>

#include "support/load.h"

#include "engine/network.h"
#include "port/shards.h"
#include "port/shim.h"
#include "stats/snapshot.h"
#include "wire/parse.h"
#include "wire/pfc.h"

#define LAB \
	"format = 1; defaults = { speed = \"100G\"; };" \
	"classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };" \
	"hosts = { h0 = { link = \"h1\"; }; h1 = {}; };"
#define STREAM \
	"format = 1; jobs = { j = { pattern = \"stream\"; from = \"h0\"; to = \"h1\";" \
	"frame = 1082; flows = 16; duration = \"2ms\"; }; };"
#define WRITES \
	"format = 1; transport = { timeout = \"1s\"; };" \
	"jobs = { j = { pattern = \"incast\"; from = \"h0\"; to = \"h1\"; size = \"12MB\";" \
	"qps = 16; }; };"
#define RING \
	"format = 1; transport = { timeout = \"1s\"; };" \
	"jobs = { j = { pattern = \"allreduce\"; ranks = \"all\"; size = \"4MB\"; channels = 4;" \
	"iterations = 3; }; };"

#define ROCE 3
#define SPEED_BPS UINT64_C(100000000000)
#define CATCH_UP_PS (20 * WEIR_US)
#define FRAME_PS (340 * WEIR_NS) /* of the longest frame */
#define ROUND_PS (200 * WEIR_NS)

struct bench {
	struct weir_spec spec;
	struct weir_run_options options;
	struct weir_pool pool;
	struct weir_network network;
	unsigned int workers;
	struct weir_fifo queues[2][WEIR_MAX_NIC_QUEUES]; /* that each host receives from */
	struct weir_rng rng;
	uint64_t now_ps;
	unsigned int stalled; /* a mask of the workers that are off their CPUs */
	bool stalls_at_random;
	/* What the cable has carried from h0. */
	uint64_t frames;
	uint64_t bytes;
	uint64_t frames_by_queue[WEIR_MAX_NIC_QUEUES];
	uint64_t frames_by_port[1 << 16];
	uint64_t wire_free_ps; /* if it had sent them at its speed */
	uint64_t most_ahead_ps; /* of that */
	struct weir_job_report report;
};

static struct bench *create(unsigned int workers, struct weir_spec spec)
{
	struct bench *bench = g_new0(struct bench, 1);
	struct weir_placement placement = {
		.ours = true,
		.options = {.shard_count = workers, .shard_workers = {0, 1, 2, 3, 4, 5, 6, 7}},
		.attachment = {.catch_up_ps = CATCH_UP_PS, .may_be_late = true},
	};
	const struct weir_network_options options = {
		.placements = (struct weir_placement[]){placement, placement},
		.workers = workers,
		.switch_pool = &bench->pool,
		.hosts = {.pool = &bench->pool, .patience_ps = WEIR_S},
	};
	struct weir_error err;

	bench->spec = spec;
	bench->options = (struct weir_run_options){.seed = 1, .scope = WEIR_SCOPE_ALL};
	bench->pool = weir_pool_on_heap(WEIR_MAX_FRAME_BYTES);
	bench->workers = workers;
	bench->rng = weir_rng_seed(1, WEIR_RNG_TEST, workers);
	if (weir_network_create(&bench->network, &bench->spec, &bench->options, &options, &err) !=
	    0)
		fail_msg("%s", err.text);
	return bench;
}

static void destroy(struct bench *bench)
{
	weir_network_destroy(&bench->network);
	weir_pool_destroy(&bench->pool);
	weir_spec_free(&bench->spec);
	g_free(bench);
}

static void carry(struct bench *bench, unsigned int host, unsigned int queue,
		  struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;
	const uint16_t port =
		weir_parse(data, frame->data_len, frame->data_len, &headers) >= WEIR_FRAME_UDP
			? WEIR_GET(data + headers.l4_at, udp, src_port)
			: 1;

	weir_fifo_push(&bench->queues[!host][weir_mix64(port) % bench->workers], frame);
	if (host != 0)
		return;
	bench->frames++;
	bench->bytes += frame->data_len;
	bench->frames_by_queue[queue]++;
	bench->frames_by_port[port]++;
	bench->wire_free_ps = RTE_MAX(bench->wire_free_ps, bench->now_ps) +
			      weir_bytes_to_ps(weir_wire_bytes(frame->data_len), SPEED_BPS);
	bench->most_ahead_ps = RTE_MAX(bench->most_ahead_ps, bench->wire_free_ps - bench->now_ps);
}

static void run_pass(struct bench *bench, unsigned int worker)
{
	weir_workload_poll(bench->network.run.workload, worker, bench->now_ps);
	for (unsigned int host = 0; host < 2; host++) {
		struct weir_port *port = weir_port_shard_on(bench->network.ports[host], worker);
		struct weir_fifo *queue = &bench->queues[host][worker];
		struct rte_mbuf *frames[WEIR_BURST];
		unsigned int count = 0;

		weir_shims_step(port, bench->now_ps);
		while (count < WEIR_BURST && !port->node->congested && !weir_fifo_is_empty(queue))
			frames[count++] = weir_fifo_pop(queue);
		weir_port_rx(port, frames, count, bench->now_ps);
		count = weir_port_tx(port, frames, WEIR_BURST, bench->now_ps);
		for (unsigned int i = 0; i < count; i++)
			carry(bench, host, worker, frames[i]);
		if (port->node->step_ps <= bench->now_ps)
			port->node->ops->step(port->node, bench->now_ps);
	}
}

static void run_for(struct bench *bench, uint64_t span_ps)
{
	for (const uint64_t end_ps = bench->now_ps + span_ps; bench->now_ps < end_ps;) {
		const unsigned int first = weir_rng_below(&bench->rng, bench->workers);

		bench->now_ps += 1 + weir_rng_below(&bench->rng, ROUND_PS);
		if (bench->stalls_at_random && weir_rng_below(&bench->rng, 1000) == 0)
			bench->stalled = weir_rng_below(&bench->rng, 1U << bench->workers);
		for (unsigned int i = 0; i < bench->workers; i++) {
			if ((bench->stalled >> (first + i) % bench->workers & 1) == 0)
				run_pass(bench, (first + i) % bench->workers);
		}
	}
}

static struct weir_port_stats stats_of(struct bench *bench, unsigned int host)
{
	const struct weir_snapshot_source source = weir_network_source(&bench->network, true);
	struct weir_snapshot snapshot;

	weir_snapshot_take(&snapshot, &source, bench->now_ps);

	const struct weir_port_stats stats = snapshot.ports[host];

	weir_snapshot_free(&snapshot);
	return stats;
}

/* Runs the job to its end, and checks that no frame was lost and that the counters add up. */
static const struct weir_job_report *finish(struct bench *bench)
{
	while (!weir_workload_has_stopped(bench->network.run.workload)) {
		assert_true(bench->now_ps < 100 * WEIR_MS);
		run_for(bench, 10 * WEIR_US);
	}
	bench->stalled = bench->stalls_at_random = 0;
	run_for(bench, 100 * WEIR_US);
	weir_workload_report(bench->network.run.workload, 0, &bench->report);

	const struct weir_traffic_counters *counters = &bench->report.traffic.counters;
	const struct weir_port_stats sender = stats_of(bench, 0), receiver = stats_of(bench, 1);

	assert_true(bench->report.finished);
	assert_int_equal(counters->rx_frames, counters->tx_frames);
	assert_int_equal(counters->retransmitted_frames + counters->out_of_sequence_frames, 0);
	assert_int_equal(sender.drops + receiver.drops, 0);
	assert_int_equal(sender.counters.tx_frames, bench->frames);
	assert_int_equal(receiver.counters.rx_frames, bench->frames);
	assert_int_equal(receiver.counters.rx_bytes, bench->bytes);
	assert_int_equal(weir_port_tx_wire_bytes(bench->network.ports[0]),
			 bench->bytes + WEIR_FRAME_OVERHEAD_BYTES * bench->frames);
	assert_int_equal(bench->pool.in_use, 0);
	return &bench->report;
}

/* Of the link's speed, in thousandths. */
static uint64_t share_of_link(const struct bench *bench)
{
	return 1000 *
	       weir_bytes_to_ps(bench->bytes + WEIR_FRAME_OVERHEAD_BYTES * bench->frames,
				SPEED_BPS) /
	       bench->report.elapsed_ps;
}

static void shards_fill_the_link_and_never_exceed_it(void **state UNUSED)
{
	for (unsigned int workers = 2; workers <= WEIR_MAX_NIC_QUEUES; workers *= 2) {
		struct bench *bench = create(workers, LOAD(LAB, WRITES));

		assert_int_equal(finish(bench)->traffic.counters.delivered_bytes, 12000000);
		assert_in_range(share_of_link(bench), 985, 1000);
		assert_in_range(bench->most_ahead_ps, 0, CATCH_UP_PS / 2);
		assert_int_equal(bench->report.traffic.counters.reordered_frames, 0);
		for (unsigned int i = 0; i < workers; i++)
			assert_true(bench->frames_by_queue[i] > bench->frames / workers / 2);
		destroy(bench);
	}
}

static void stalls_lose_nothing_and_the_burst_after_one_is_bounded(void **state UNUSED)
{
	for (unsigned int workers = 2; workers <= WEIR_MAX_NIC_QUEUES; workers *= 2) {
		for (unsigned int job = 0; job < 2; job++) {
			struct bench *bench = create(workers, LOAD(LAB, job == 0 ? WRITES : RING));

			bench->stalls_at_random = true;
			finish(bench);
			assert_int_equal(bench->report.traffic.counters.delivered_bytes,
					 bench->report.offered_bytes);
			assert_in_range(share_of_link(bench), 1, 1000);
			assert_in_range(bench->most_ahead_ps, 0,
					CATCH_UP_PS * 3 / 2 + 2 * FRAME_PS * workers);
			assert_true(bench->frames_by_queue[1] > 0);
			destroy(bench);
		}
	}
}

static void one_busy_shard_has_the_whole_link(void **state UNUSED)
{
	struct bench *bench = create(4, LOAD(LAB, WRITES, "jobs.j.qps=1"));

	finish(bench);
	assert_in_range(share_of_link(bench), 990, 1000);
	destroy(bench);
}

static void queue_pairs_get_equal_shares_though_one_shard_has_more(void **state UNUSED)
{
	struct bench *bench = create(2, LOAD(LAB, WRITES, "jobs.j.qps=3"));

	finish(bench);
	assert_true(bench->report.slowest_bps > 0.97 * bench->report.fastest_bps);
	destroy(bench);
}

static void a_split_stream_keeps_its_rate_frames_and_source_ports(void **state UNUSED)
{
	struct bench *bench = create(4, LOAD(LAB, STREAM, "jobs.j.flows=7", "jobs.j.rate=60G",
					     "jobs.j.frames=7000", "jobs.j.duration=1s"));
	const struct weir_job_report *report = finish(bench);
	unsigned int ports = 0;

	assert_int_equal(report->flows, 1);
	assert_int_equal(report->traffic.counters.data_rx_frames, 7000);
	assert_true(report->offered_bps == 60e9);
	assert_float_equal(report->sent_bps / 60e9, 1, 0.001);
	assert_int_equal(report->shortfall_ps, 0);
	for (size_t port = 2; port < WEIR_DIM(bench->frames_by_port); port++)
		ports += bench->frames_by_port[port] == 1000;
	assert_int_equal(ports, 7);
	assert_int_equal(bench->frames_by_queue[3], 2000);
	destroy(bench);
}

static void a_stream_at_line_rate_loses_no_time_to_the_lease(void **state UNUSED)
{
	for (unsigned int workers = 2; workers <= WEIR_MAX_NIC_QUEUES; workers *= 2) {
		struct bench *bench = create(workers, LOAD(LAB, STREAM));

		assert_int_equal(finish(bench)->shortfall_ps, 0);
		assert_in_range(share_of_link(bench), 990, 1000);
		destroy(bench);
	}
}

static void a_stalled_shard_is_the_streams_shortfall(void **state UNUSED)
{
	struct bench *bench = create(2, LOAD(LAB, STREAM));

	run_for(bench, 500 * WEIR_US);
	bench->stalled = 1U << 1;
	run_for(bench, 400 * WEIR_US);
	bench->stalled = 0;
	/* The other shard goes on with its half, as far as it has room for what it receives. */
	assert_in_range(finish(bench)->shortfall_ps, 180 * WEIR_US, 400 * WEIR_US);
	assert_float_equal(bench->report.sent_bps / 100e9,
			   1 - (double)bench->report.shortfall_ps / (2 * WEIR_MS), 0.02);
	destroy(bench);
}

static void a_stream_that_shares_its_host_is_not_split(void **state UNUSED)
{
	struct bench *bench = create(2, LOAD(LAB, STREAM,
					     "jobs.k={pattern=\"stream\"; from=\"h0\"; to=\"h1\"; "
					     "duration=\"2ms\"; frame=1082}"));

	finish(bench);
	assert_in_range(bench->report.traffic.counters.tx_frames, bench->frames * 49 / 100,
			bench->frames * 51 / 100);
	destroy(bench);
}

static void send_pause(struct bench *bench, unsigned int queue, uint16_t quanta)
{
	struct rte_mbuf *frame = weir_pool_get(&bench->pool);

	weir_pfc_write(weir_frame_data(frame), 2,
		       &(struct weir_pfc){.enabled = 1U << ROCE, .quanta[ROCE] = quanta});
	weir_frame_set_held(frame, WEIR_PFC_FRAME_BYTES);
	weir_fifo_push(&bench->queues[0][queue], frame);
}

static uint64_t frames_sent_in(struct bench *bench, uint64_t span_ps)
{
	const uint64_t before = bench->frames;

	run_for(bench, span_ps);
	return bench->frames - before;
}

static void every_shard_obeys_a_pause_that_is_counted_once(void **state UNUSED)
{
	const uint64_t length_ps = weir_pfc_quanta_to_ps(20000, SPEED_BPS);
	struct bench *bench = create(4, LOAD(LAB, STREAM, "defaults.reaction=0s"));

	for (unsigned int queue = 0; queue < 4; queue++) {
		assert_true(frames_sent_in(bench, 50 * WEIR_US) > 500);
		send_pause(bench, queue, 20000);
		run_for(bench, WEIR_US);
		assert_int_equal(frames_sent_in(bench, length_ps - 2 * WEIR_US), 0);
	}
	run_for(bench, 50 * WEIR_US);
	assert_int_equal(stats_of(bench, 0).paused_ps, 4 * length_ps);

	send_pause(bench, 2, WEIR_PFC_MAX_QUANTA);
	run_for(bench, 10 * WEIR_US);
	send_pause(bench, 2, 0);
	assert_true(frames_sent_in(bench, 50 * WEIR_US) > 500);
	assert_int_equal(stats_of(bench, 0).counters.pfc_rx_frames, 6);
	assert_int_equal(finish(bench)->shortfall_ps, 0);
	assert_in_range(bench->report.paused_ps, 4 * length_ps, 4 * length_ps + 11 * WEIR_US);
	destroy(bench);
}

static void short_spells_between_pauses_are_shared_fairly_at_the_links_speed(void **state UNUSED)
{
	const unsigned int pauses = 200;

	for (unsigned int workers = 2; workers <= WEIR_MAX_NIC_QUEUES; workers *= 2) {
		struct bench *bench = create(workers, LOAD(LAB, WRITES, "defaults.reaction=0s"));

		run_for(bench, 50 * WEIR_US);
		memset(bench->frames_by_queue, 0, sizeof(bench->frames_by_queue));
		for (unsigned int i = 0; i < pauses; i++) {
			send_pause(bench, 0, WEIR_PFC_MAX_QUANTA);
			run_for(bench, 30 * WEIR_US);
			send_pause(bench, 0, 0);
			run_for(bench, 2 * WEIR_US);
		}

		const uint64_t busy_ps = weir_bytes_to_ps(
			weir_port_tx_wire_bytes(bench->network.ports[0]), SPEED_BPS);

		/* A frame may end within a pause, and a shard may hear of that a little late. */
		assert_in_range(busy_ps + stats_of(bench, 0).paused_ps, 0,
				bench->now_ps + FRAME_PS * pauses * 3 / 2);
		for (unsigned int i = 1; i < workers; i++)
			assert_in_range(bench->frames_by_queue[i], bench->frames_by_queue[0] * 0.9,
					bench->frames_by_queue[0] * 1.1);
		finish(bench);
		destroy(bench);
	}
}

static void no_shard_sends_on_while_the_first_cannot_hear_pauses(void **state UNUSED)
{
	struct bench *bench = create(2, LOAD(LAB, STREAM));

	run_for(bench, 100 * WEIR_US);
	bench->stalled = 1U << 0;
	run_for(bench, CATCH_UP_PS + 2 * WEIR_US);
	assert_int_equal(frames_sent_in(bench, 100 * WEIR_US), 0);
	bench->stalled = 0;
	assert_true(finish(bench)->shortfall_ps > 80 * WEIR_US);
	destroy(bench);
}

static void hosts_that_cannot_be_divided_say_why(void **state UNUSED)
{
	struct weir_spec spec = LOAD(LAB, STREAM, "classes.bulk={priority=0}",
				     "jobs.k={pattern=\"stream\"; from=\"h0\"; to=\"h1\"; "
				     "class=\"bulk\"; duration=\"1ms\"}");

	assert_string_equal(weir_workload_why_undivided(&spec.lab, &spec.profile, 0),
			    "it sends in several classes");
	assert_null(weir_workload_why_undivided(&spec.lab, &spec.profile, 1));
	weir_spec_free(&spec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shards_fill_the_link_and_never_exceed_it),
		cmocka_unit_test(stalls_lose_nothing_and_the_burst_after_one_is_bounded),
		cmocka_unit_test(one_busy_shard_has_the_whole_link),
		cmocka_unit_test(queue_pairs_get_equal_shares_though_one_shard_has_more),
		cmocka_unit_test(a_split_stream_keeps_its_rate_frames_and_source_ports),
		cmocka_unit_test(a_stream_at_line_rate_loses_no_time_to_the_lease),
		cmocka_unit_test(a_stalled_shard_is_the_streams_shortfall),
		cmocka_unit_test(a_stream_that_shares_its_host_is_not_split),
		cmocka_unit_test(every_shard_obeys_a_pause_that_is_counted_once),
		cmocka_unit_test(short_spells_between_pauses_are_shared_fairly_at_the_links_speed),
		cmocka_unit_test(no_shard_sends_on_while_the_first_cannot_hear_pauses),
		cmocka_unit_test(hosts_that_cannot_be_divided_say_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
