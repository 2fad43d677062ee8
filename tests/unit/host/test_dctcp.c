/* SPDX-License-Identifier: BSD-3-Clause */
/* DCTCP, against the equations of RFC 8257. */
#include <math.h>

#include "cc/dctcp.h"
#include "rig.h"

#define G (1.0 / 16)

extern const struct weir_cc_algorithm weir_cc_dctcp;

static struct weir_dctcp begin(uint32_t window_frames)
{
	const struct weir_dctcp_spec spec = {G, window_frames};
	struct weir_dctcp qp = {0};

	weir_cc_dctcp.init(&qp.cc, &spec, NULL);
	return qp;
}

static void ack_one(struct weir_dctcp *qp, bool marked, uint32_t flight_frames)
{
	weir_cc_dctcp.on_ack(&qp->cc, &(struct weir_cc_ack){.frames = 1,
							    .marked_frames = marked,
							    .flight_frames = flight_frames});
}

static double alpha_of(const struct weir_dctcp *qp)
{
	return qp->alpha / 65536.0;
}

/* Acknowledges a full window frame by frame. Its last `marked` are marked. */
static void round_trip(struct weir_dctcp *qp, uint32_t frames, uint32_t marked)
{
	for (uint32_t i = 0; i < frames; i++)
		ack_one(qp, i >= frames - marked, frames - 1);
}

static void alpha_follows_the_share_of_marks(UNUSED void **state)
{
	struct weir_dctcp qp = begin(40);
	double alpha = 1;

	for (uint32_t i = 0; i < 200; i++) {
		const uint32_t marked = i * 7 % 41;

		round_trip(&qp, 40, marked);
		alpha = (1 - G) * alpha + G * marked / 40;
		assert_float_equal(alpha_of(&qp), alpha, 3e-4);
	}
	for (uint32_t i = 0; i < 200; i++)
		round_trip(&qp, 40, 0);
	assert_int_equal(qp.alpha, 0);
}

static void a_mark_cuts_by_half_of_alpha_once_a_round_trip(UNUSED void **state)
{
	struct weir_dctcp qp = begin(1000);

	/* It sends too little for the window to grow. */
	for (int i = 0; i < 1000 + 9 * 10; i++)
		ack_one(&qp, false, 9);
	assert_int_equal(qp.cc.window_frames, 1000);

	const uint32_t cut = (uint32_t)(1000 * (1 - pow(1 - G, 10) / 2));

	for (int i = 0; i < 100; i++) {
		ack_one(&qp, true, 99);
		assert_int_equal(qp.cc.window_frames, cut);
	}
	ack_one(&qp, true, 99);
	assert_true(qp.cc.window_frames < cut);
	for (int i = 0; i < 200; i++)
		ack_one(&qp, true, 0);
	assert_int_equal(qp.cc.window_frames, 1);
}

static void it_doubles_until_a_loss_and_then_adds_one(UNUSED void **state)
{
	struct weir_dctcp qp = begin(10);

	for (uint32_t frames = 10; frames < 160; frames *= 2) {
		assert_int_equal(qp.cc.window_frames, frames);
		for (uint32_t i = 0; i < frames; i++)
			ack_one(&qp, false, qp.cc.window_frames - 1);
	}
	weir_cc_dctcp.on_loss(&qp.cc, &(struct weir_cc_loss){.flight_frames = 160});
	weir_cc_dctcp.on_loss(&qp.cc, &(struct weir_cc_loss){.flight_frames = 160});
	round_trip(&qp, 160, 0);
	assert_int_equal(qp.cc.window_frames, 80);
	for (int i = 0; i < 20; i++)
		round_trip(&qp, qp.cc.window_frames, 0);
	assert_in_range(qp.cc.window_frames, 99, 100);
}

static bool mark_and_watch(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	uint8_t *data = weir_frame_data(frame);

	if (sent->kind == WEIR_FRAME_ROCE && sent->host == 1 && sent->psn % 3 == 0)
		weir_ip_mark(data + sent->headers.l3_at);
	if (sent->kind == WEIR_FRAME_ROCE && sent->host == 0)
		rig->argument |= (uint64_t)weir_bth_becn(data + sent->headers.bth_at)
				 << (sent->psn - 100);
	return true;
}

static void each_frame_has_an_ack_that_echoes_its_mark(UNUSED void **state)
{
	struct rig *rig = RIG("transport.congestion=dctcp");

	rig->meddle = mark_and_watch;
	rig_deliver(rig);
	assert_psns(rig, 0, "100-109");
	assert_int_equal(rig->argument, 1 << 2 | 1 << 5 | 1 << 8);
	assert_int_equal(rig->counters.cnp_tx_frames, 0);
	rig_destroy(rig);
}

/*
 * Reads the ACKs on the wire as a sender does. Bit n of `argument` is set if PSN 100 + n is echoed.
 */
static void note_echoes(struct rig *rig, uint32_t *next_psn, struct rte_mbuf *frame)
{
	const uint8_t *bth =
		weir_frame_data(frame) + WEIR_ETHER_BYTES + WEIR_IPV4_BYTES + WEIR_UDP_BYTES;
	const bool is_nak = bth[WEIR_BTH_BYTES] != WEIR_SYNDROME_ACK;

	for (; *next_psn + is_nak <= weir_bth_psn(bth); ++*next_psn)
		rig->argument |= (uint64_t)weir_bth_becn(bth) << (*next_psn - 100);
}

/*
 * Gives h0 the job's ten frames in one burst, as a live worker may, in this order and with those in
 * `marks` marked. Returns the frames that its answers echo, and checks that they cover `covered`.
 */
static uint64_t echoes_of_a_burst(const char *override, const char *order, uint32_t marks,
				  uint32_t covered)
{
	struct rig *rig = RIG("transport.congestion=dctcp", "defaults.resolve=false", override);
	struct weir_port *sender = rig_port(rig, "h1"), *receiver = rig_port(rig, "h0");
	struct rte_mbuf *frames[WEIR_BURST];
	uint32_t next_psn = 100;
	uint64_t now_ps = 0;

	while (sender->node->ops->next_tx(sender, 0) != 0)
		weir_sim_advance(&rig->sim, 0, 1);
	for (unsigned int i = 0; i < 10; i++, now_ps += WEIR_US) {
		assert_int_equal(sender->node->ops->tx(sender, &frames[i], 1, now_ps), 1);
		if ((marks >> i & 1) != 0)
			weir_ip_mark(weir_frame_data(frames[i]) + WEIR_ETHER_BYTES);
	}
	for (; *order != '\0'; order++)
		receiver->node->ops->rx(receiver, &frames[*order - '0'], 1, now_ps);
	for (; receiver->node->ops->tx(receiver, frames, 1, now_ps) == 1; now_ps += WEIR_US)
		note_echoes(rig, &next_psn, frames[0]);
	assert_int_equal(next_psn, 100 + covered);

	const uint64_t echoes = rig->argument;

	rig_destroy(rig);
	return echoes;
}

static void a_burst_has_as_many_echoes_as_marks(UNUSED void **state)
{
	for (uint32_t marks = 0; marks < 1 << 10; marks += 3) {
		const int count = __builtin_popcount(marks);
		/* They are echoed as one run, from the first. */
		const uint64_t echoes =
			marks == 0 ? 0 : ((1U << count) - 1) << __builtin_ctz(marks);

		assert_int_equal(echoes_of_a_burst(NULL, "0123456789", marks, 10), echoes);
		assert_int_equal(
			echoes_of_a_burst("transport.out_of_order=true", "9814302576", marks, 10),
			echoes);
	}
}

/* A NAK acknowledges the frames before the gap, and has no echo of its own. */
static void marks_before_a_gap_are_echoed_ahead_of_the_nak(UNUSED void **state)
{
	assert_int_equal(echoes_of_a_burst(NULL, "0123567", 1 << 1 | 1 << 2 | 1 << 6, 4),
			 1 << 1 | 1 << 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(alpha_follows_the_share_of_marks),
		cmocka_unit_test(a_mark_cuts_by_half_of_alpha_once_a_round_trip),
		cmocka_unit_test(it_doubles_until_a_loss_and_then_adds_one),
		cmocka_unit_test(each_frame_has_an_ack_that_echoes_its_mark),
		cmocka_unit_test(a_burst_has_as_many_echoes_as_marks),
		cmocka_unit_test(marks_before_a_gap_are_echoed_ahead_of_the_nak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
