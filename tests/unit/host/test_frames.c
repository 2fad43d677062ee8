/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes that a host sends from reused mbufs, and what it does with garbage. */
#include "rig.h"
#include "wire/icrc.h"

/* No switch stands between the two, so whatever one sends reaches the other. */
#define PAIR \
	"format = 1; defaults = { mtu = 9000; };" \
	"classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };" \
	"hosts = { h0 = { link = \"h1\"; }; h1 = {}; };"

#define EVERYTHING \
	"format = 1; transport = { timeout = \"20us\"; congestion = \"dcqcn\"; }; jobs = {" \
	"w = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = 200003; message = 4999;" \
	"      immediate = true; };" \
	"s = { pattern = \"incast\"; from = \"h0\"; to = \"h1\"; size = 3001; message = 71;" \
	"      verb = \"send\"; };" \
	"r = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = 50002; message = 777;" \
	"      verb = \"read\"; transport = { pmtu = 256; }; };" \
	"jumbo = { pattern = \"stream\"; from = \"h0\"; to = \"h1\"; frame = 8001; frames = 30; " \
	"};" \
	"small = { pattern = \"stream\"; from = \"h1\"; to = \"h0\"; frame = 133; frames = 99; };" \
	"udp = { pattern = \"stream\"; from = \"h0\"; to = \"h1\"; frame = 5003; frames = 50;" \
	"        protocol = \"udp\"; }; };"

static const char *const headers[][2] = {
	{"defaults.ip_version=4", "defaults.vlan=-1"},
	{"defaults.ip_version=4", "defaults.vlan=7"},
	{"defaults.ip_version=6", "defaults.vlan=-1"},
	{"defaults.ip_version=6", "defaults.vlan=7"},
};

static bool check_bytes(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	const struct weir_headers *h = &sent->headers;
	const bool roce = sent->kind == WEIR_FRAME_ROCE;
	uint8_t scratch[WEIR_MAX_FRAME_BYTES];
	const uint8_t *data = weir_frame_whole(frame, scratch);
	uint32_t at = h->payload_at;

	if (!roce && sent->kind != WEIR_FRAME_UDP)
		return true;
	if (h->payload_bytes >= 8) {
		assert_int_equal(weir_get64(data + at), sent->time_ps);
		at += roce ? 8 : 16;
	}
	for (; at < weir_frame_bytes(frame); at++) {
		if (data[at] != 0 && !(roce && at < h->end_at && at + WEIR_ICRC_BYTES >= h->end_at))
			fail_msg("byte %u of %u is not zero", at, weir_frame_bytes(frame));
	}
	if (roce)
		assert_int_equal(weir_icrc_get(icrc_of(frame, h)), true_icrc(frame, h));
	rig->argument++;
	return true;
}

static void reused_mbufs_hold_a_stamp_zeros_and_a_true_icrc(UNUSED void **state)
{
	const uint32_t rooms_bytes[] = {WEIR_FRAME_HEAD_BYTES, 2048, WEIR_MAX_FRAME_BYTES};

	for (size_t i = 0; i < RTE_DIM(headers) * RTE_DIM(rooms_bytes); i++) {
		struct rig *rig =
			SEEDED_RIG(1, PAIR, EVERYTHING, headers[i % 4][0], headers[i % 4][1]);

		/* No frame has been taken yet. */
		rig->sim.pool = weir_pool_on_heap(rooms_bytes[i / 4]);
		rig->meddle = check_bytes;
		rig_deliver(rig);
		assert_true(rig->argument > 600);
		rig_destroy(rig);
	}
}

/* Most of the damage is to transport headers, so that it gets past the parser. */
static bool garble(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	uint8_t *data = weir_frame_data(frame);
	uint8_t *bth = data + sent->headers.bth_at;
	struct weir_rng *rng = &rig->rng;

	switch (weir_rng_below(rng, 64)) {
	case 0:
		for (uint32_t i = weir_rng_below(rng, 24); i < RTE_MIN(frame->pkt_len, 128U); i++)
			data[i] = (uint8_t)weir_rng_next(rng);
		break;
	case 1:
		weir_frame_set_held(frame, weir_rng_below(rng, frame->pkt_len));
		break;
	case 2 ... 5:
		data[weir_rng_below(rng, RTE_MIN(frame->pkt_len, 96U))] =
			(uint8_t)weir_rng_next(rng);
		break;
	case 6 ... 7:
		bth[0] = (uint8_t)weir_rng_below(rng, 0x18);
		break;
	case 8 ... 11:
		bth[11] += weir_rng_below(rng, 17) - 8;
		break;
	case 12 ... 13:
		bth[7] ^= weir_rng_below(rng, 8);
		break;
	default:
		break;
	}
	return true;
}

static void garbage_is_counted_and_does_no_harm(UNUSED void **state)
{
	uint64_t drops[WEIR_DROPS] = {0};

	for (uint64_t seed = 0; seed < 200; seed++) {
		struct rig *rig = SEEDED_RIG(seed, PAIR, EVERYTHING, headers[seed % 4][0],
					     headers[seed % 4][1], "defaults.verify_icrc=off");

		rig->sim.pool = weir_pool_on_heap(WEIR_MAX_FRAME_BYTES);
		rig->meddle = garble;
		rig_run_until(rig, 3 * WEIR_MS);
		for (size_t i = 0; i < WEIR_DROPS; i++)
			drops[i] += rig_port(rig, "h0")->drops[i];
		rig_destroy(rig);
	}
	assert_true(drops[WEIR_DROP_malformed] > 100);
	assert_true(drops[WEIR_DROP_unknown_qp] > 100);
	assert_true(drops[WEIR_DROP_bad_request] > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reused_mbufs_hold_a_stamp_zeros_and_a_true_icrc),
		cmocka_unit_test(garbage_is_counted_and_does_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
