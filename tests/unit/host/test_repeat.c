/* SPDX-License-Identifier: BSD-3-Clause */
/* A host that sends and receives bursts makes the same frames and counts as it does one by one. */
#include "rig.h"

#include "wire/icrc.h"

#define PAIR \
	"format = 1; defaults = { resolve = false; };" \
	"hosts = { h0 = { link = \"h1\"; }; h1 = {}; };"
#define WRITES \
	"format = 1; transport = { timeout = \"100us\"; retries = 1000; first_psn = 16777000; };" \
	"jobs = { j = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"1GB\";" \
	"               message = \"300KB\"; }; };"
#define UNLIKE_JOBS \
	"format = 1; transport = { timeout = \"100us\"; retries = 1000; }; jobs = {" \
	"j = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"1GB\"; qps = 2; };" \
	"k = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"1GB\"; verb = " \
	"\"send\"; };" \
	"l = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"1GB\";" \
	"      transport = { pmtu = 512; }; };" \
	"m = { pattern = \"stream\"; from = \"h1\"; to = \"h0\"; duration = \"1s\"; }; };"
#define STREAM \
	"format = 1; jobs = { j = { pattern = \"stream\"; from = \"h1\"; to = \"h0\";" \
	"                           duration = \"1s\"; }; };"
#define PASSES 300
#define TRANSIT_PS 1000
/* The low half of the stamps wraps on the way. */
#define START_PS ((UINT64_C(1) << 32) - 5)

struct outcome {
	uint64_t digest;
	uint64_t frames;
	struct weir_traffic traffic;
	struct weir_port_counters counters[2];
	uint64_t drops[2][WEIR_DROPS];
};

static unsigned int pull(struct weir_port *port, struct rte_mbuf **frames, bool bursts,
			 uint64_t now_ps)
{
	unsigned int count = 0;

	if (bursts)
		return port->node->ops->tx(port, frames, WEIR_BURST, now_ps);
	while (count < WEIR_BURST && port->node->ops->tx(port, frames + count, 1, now_ps) == 1)
		count++;
	return count;
}

static void push(struct weir_port *port, struct rte_mbuf **frames, unsigned int count, bool bursts,
		 uint64_t now_ps)
{
	for (unsigned int i = 0; i < count; i += bursts ? count : 1)
		port->node->ops->rx(port, frames + i, bursts ? count : 1, now_ps);
}

/*
 * Checks the frame and adds it to the digest. Returns false if it is lost. A few have a bit of
 * their headers flipped, and they are marked in spells.
 */
static bool carry(struct rig *rig, struct outcome *outcome, struct rte_mbuf *frame, uint64_t now_ps)
{
	const uint64_t fate = weir_rng_below(&rig->rng, 300);
	uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;

	assert_int_equal(weir_parse(data, frame->data_len, weir_frame_bytes(frame), &headers),
			 WEIR_FRAME_ROCE);
	assert_int_equal(weir_icrc_get(icrc_of(frame, &headers)), true_icrc(frame, &headers));
	for (uint32_t i = 0; i < frame->data_len; i++)
		outcome->digest = weir_mix64(outcome->digest + data[i] + now_ps);
	if (outcome->frames++ % 500 >= 490)
		weir_ip_mark(data + headers.l3_at);
	if (fate == 0)
		data[weir_rng_below(&rig->rng, headers.payload_at)] ^= 1;
	if (fate == 1) {
		weir_pool_put(&rig->sim.pool, frame);
		return false;
	}
	weir_frame_meta(frame)->arrival_ps = now_ps + weir_rng_below(&rig->rng, TRANSIT_PS);
	return true;
}

/* Now and then, swaps two frames of a burst, or makes one a duplicate of another. */
static void disorder(struct rig *rig, struct rte_mbuf **frames, unsigned int count)
{
	if (count < 2 || weir_rng_below(&rig->rng, 16) != 0)
		return;

	const unsigned int at = weir_rng_below(&rig->rng, count - 1);
	const unsigned int later = at + 1 + weir_rng_below(&rig->rng, count - 1 - at);
	struct rte_mbuf *frame = frames[at];

	if (weir_rng_below(&rig->rng, 2) == 0) {
		frames[at] = frames[later];
		frames[later] = frame;
		return;
	}
	weir_pool_put(&rig->sim.pool, frames[later]);
	frames[later] = weir_pool_copy(&rig->sim.pool, frame);
	weir_frame_meta(frames[later])->arrival_ps = weir_frame_meta(frame)->arrival_ps;
}

static struct outcome run(const char *profile, const char *const *overrides, bool bursts)
{
	struct rig *rig = rig_create(1, PAIR, profile, overrides);
	struct weir_port *ports[2] = {rig_port(rig, "h0"), rig_port(rig, "h1")};
	struct outcome outcome = {0};
	uint64_t now_ps = START_PS - 5 * WEIR_US;

	for (unsigned int side = 0; side < 2; side++) {
		ports[side]->attachment.catch_up_ps = 20 * WEIR_US;
		ports[side]->attachment.timestamps = true;
	}
	for (unsigned int pass = 0; pass < PASSES; pass++) {
		weir_workload_poll(rig->sim.network.run.workload, 0, now_ps);
		for (unsigned int side = 0; side < 2; side++) {
			struct rte_mbuf *frames[WEIR_BURST];
			unsigned int kept = 0;

			ports[side]->node->ops->step(ports[side]->node, now_ps);
			for (unsigned int i = 0, count = pull(ports[side], frames, bursts, now_ps);
			     i < count; i++) {
				if (carry(rig, &outcome, frames[i], now_ps))
					frames[kept++] = frames[i];
			}
			disorder(rig, frames, kept);
			push(ports[!side], frames, kept, bursts, now_ps + TRANSIT_PS);
			now_ps += TRANSIT_PS;
		}
		now_ps = pass == 0 ? START_PS : now_ps + weir_rng_below(&rig->rng, 8 * WEIR_US);
	}
	outcome.digest += ports[1]->counters.tx_bytes + ports[1]->pacer.free_ps;
	weir_workload_report(rig->sim.network.run.workload, 0, &rig->report);
	outcome.traffic = rig->report.traffic;
	for (unsigned int side = 0; side < 2; side++) {
		outcome.counters[side] = ports[side]->counters;
		memcpy(outcome.drops[side], ports[side]->drops, sizeof(outcome.drops[side]));
	}
	rig_destroy(rig);
	return outcome;
}

static void assert_same(const char *profile, const char *const *overrides)
{
	const struct outcome single = run(profile, overrides, false);
	const struct outcome burst = run(profile, overrides, true);

	assert_true(single.frames > PASSES);
	assert_memory_equal(&single, &burst, sizeof(single));
}

#define ASSERT_SAME(profile, ...) assert_same((profile), (const char *const[]){__VA_ARGS__, NULL})

static void of_messages(void **state UNUSED)
{
	ASSERT_SAME(WRITES, NULL);
	ASSERT_SAME(WRITES, "jobs.j.verb=send", "transport.pmtu=256", "transport.ack_every=7");
	ASSERT_SAME(WRITES, "transport.congestion=dcqcn", "transport.dcqcn.increase_bytes=20KB");
	ASSERT_SAME(WRITES, "transport.window=20", "defaults.ip_version=6", "defaults.vlan=5");
	ASSERT_SAME(WRITES, "transport.out_of_order=true", "transport.reorder_timeout=5us");
	ASSERT_SAME(WRITES, "jobs.j.qps=300");
	ASSERT_SAME(WRITES, "jobs.j.qps=3", "transport.congestion=dcqcn", "transport.ack_every=5");
	ASSERT_SAME(WRITES, "jobs.j.qps=5", "transport.congestion=dctcp", "jobs.j.verb=send");
	ASSERT_SAME(WRITES, "jobs.j.qps=4", "jobs.j.verb=read", "jobs.j.message=30KB");
	ASSERT_SAME(WRITES, "jobs.j.qps=2", "transport.out_of_order=true", "transport.window=20",
		    "transport.reorder_timeout=5us");
	ASSERT_SAME(UNLIKE_JOBS, NULL);
	ASSERT_SAME(WRITES, "transport.congestion=dctcp");
	ASSERT_SAME(WRITES, "transport.window=3");
	ASSERT_SAME(WRITES, "transport.ack_every=1", "transport.out_of_order=true");
	ASSERT_SAME(WRITES, "jobs.j.message=100");
	ASSERT_SAME(WRITES, "jobs.j.warmup=4500us", "defaults.verify_icrc=sampled");
	ASSERT_SAME(WRITES, "jobs.j.verb=read");
	ASSERT_SAME(WRITES, "jobs.j.verb=read", "transport.congestion=dcqcn", "transport.pmtu=512");
}

static void of_streams(void **state UNUSED)
{
	ASSERT_SAME(STREAM, "jobs.j.frame=62", "jobs.j.flows=5");
	ASSERT_SAME(STREAM, "jobs.j.frame=79", "jobs.j.frames=1001");
	ASSERT_SAME(STREAM, "jobs.j.frame=4170", "jobs.j.rate=60%", "jobs.j.flows=16384");
	ASSERT_SAME(STREAM, "jobs.j.frame=131", "defaults.ip_version=6", "defaults.vlan=5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(of_messages),
		cmocka_unit_test(of_streams),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
