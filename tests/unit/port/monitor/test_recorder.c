/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include "port/monitor/qps.h"
#include "port/monitor/recorder.h"
#include "port/monitor/sampler.h"
#include "port/ring.h"
#include "reader/loader.h"

struct bench {
	struct weir_spec spec;
	struct weir_pool pool;
	struct weir_node node;
	struct weir_port port;
	struct weir_recorder *recorder;
	uint8_t serial; /* of the next frame */
};

static void swallow(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps UNUSED)
{
	weir_pool_put_burst(port->node->pool, frames, count);
}

static int set_up(void **state)
{
	static const struct weir_node_ops ops = {.rx = swallow};
	struct bench *b = test_calloc(1, sizeof(*b));

	b->spec = LOAD(STAR, NULL, "watch.recorder={before=4; after=2; holdoff=0; within=\"1ms\"}",
		       "watch.sflow={collector=\"127.0.0.1\"; sample=1; snap=256}");
	b->pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	b->node = (struct weir_node){.ops = &ops, .pool = &b->pool};
	weir_port_init(&b->port, &b->node, &b->spec.lab, 0);
	b->recorder = weir_recorder_create(&b->spec.lab.watch.recorder, true);
	weir_recorder_attach(b->recorder, &b->port);
	*state = b;
	return 0;
}

static int tear_down(void **state)
{
	struct bench *b = *state;

	weir_shims_destroy(&b->port);
	weir_pool_destroy(&b->pool);
	weir_spec_free(&b->spec);
	test_free(b);
	return 0;
}

static void receive(struct bench *b, unsigned int count, uint64_t now_ps)
{
	struct rte_mbuf *frames[WEIR_BURST];

	for (unsigned int i = 0; i < count; i++) {
		frames[i] = weir_pool_get(&b->pool);
		memset(weir_frame_data(frames[i]), b->serial++, 60);
		weir_frame_set_held(frames[i], 60);
	}
	weir_port_rx(&b->port, frames, count, now_ps);
}

static void drop(struct bench *b)
{
	weir_port_count_drop(&b->port, WEIR_DROP_ttl, WEIR_NO_PRIORITY);
}

static void assert_saved(struct bench *b, unsigned int first_serial, unsigned int last_serial)
{
	const struct weir_recording *recording = weir_recorder_take(b->recorder);

	assert_non_null(recording);
	assert_string_equal(recording->cause, "ttl");
	for (uint64_t n = weir_recording_first(recording); n < recording->frames; n++)
		assert_int_equal(weir_recording_frame(recording, n)->data[0], first_serial++);
	assert_int_equal(first_serial, last_serial + 1);
	weir_recorder_release(b->recorder);
}

static void a_slow_saver_costs_triggers_and_never_spoils_a_recording(void **state)
{
	struct bench *b = *state;

	for (unsigned int round = 0; round < 3; round++) {
		receive(b, 10, 0);
		drop(b);
	}
	receive(b, 10, 0);
	assert_int_equal(weir_recorder_counters(b->recorder).triggers, 3);
	assert_int_equal(weir_recorder_counters(b->recorder).missed_triggers, 1);
	assert_saved(b, 6, 11);
	receive(b, 1, 0);
	drop(b);
	receive(b, 5, 0);
	assert_saved(b, 16, 21);
	assert_saved(b, 40, 42);
	assert_null(weir_recorder_take(b->recorder));
}

static void the_wait_ends_with_its_time_or_with_the_run(void **state)
{
	struct bench *b = *state;

	drop(b);
	receive(b, 1, WEIR_MS);
	assert_null(weir_recorder_take(b->recorder));
	receive(b, 1, 2 * WEIR_MS + 1);
	assert_saved(b, 0, 0);
	drop(b);
	weir_recorder_finish(b->recorder, 3 * WEIR_MS);
	assert_saved(b, 1, 1);
}

/* A RoCE ACK over IPv4, which is then cut and has some bytes changed. */
static struct rte_mbuf *mangled_frame(struct bench *b, struct weir_rng *rng)
{
	static const uint8_t ack[WEIR_FRAME_HEAD_BYTES] = {
		[12] = 0x08, [14] = 0x45, [17] = 48, [23] = 17,	 [36] = 0x12,
		[37] = 0xb7, [39] = 28,	  [42] = 17, [54] = 0x60};
	struct rte_mbuf *frame = weir_pool_get(&b->pool);
	uint8_t *data = weir_frame_data(frame);

	memcpy(data, ack, sizeof(ack));
	for (uint64_t n = weir_rng_below(rng, 3); n > 0; n--)
		data[weir_rng_below(rng, 62)] = (uint8_t)weir_rng_next(rng);
	weir_frame_set_held(frame, (uint32_t)weir_rng_below(rng, sizeof(ack) + 1));
	return frame;
}

static void no_frame_upsets_a_watcher(void **state)
{
	const unsigned int count = 20000;
	struct bench *b = *state;
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	struct rte_ring *samples = weir_ring_create(8, sizeof(struct weir_sflow_sample));
	struct weir_qps *qps = weir_qps_create(b->spec.lab.watch.qps.max_flows);
	struct weir_sampler *sampler =
		weir_sampler_create((struct weir_sample_queue){.ring = samples}, rng);

	qps->verify_icrc = true;
	weir_qps_attach(qps, &b->port);
	weir_sampler_start(sampler, &b->port, &b->spec.lab.watch.sflow);
	for (unsigned int i = 0; i < count; i++)
		weir_port_rx(&b->port, (struct rte_mbuf *[]){mangled_frame(b, &rng)}, 1, i);
	assert_int_equal(b->pool.in_use, 0);
	assert_in_range(qps->tracker.flows[0].counters.frames, count / 4, count / 2);
	assert_in_range(weir_recorder_counters(b->recorder).triggers, count / 4, count / 2);
	assert_int_equal(weir_sampler_drops(sampler), count - 7); /* one is of counters */
	free(samples);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_slow_saver_costs_triggers_and_never_spoils_a_recording),
		TEST(the_wait_ends_with_its_time_or_with_the_run),
		TEST(no_frame_upsets_a_watcher),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
