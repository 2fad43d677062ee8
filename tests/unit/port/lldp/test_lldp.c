/* SPDX-License-Identifier: BSD-3-Clause */
/* An LLDP agent with a scripted neighbour: its timers, and what DCBX puts into force. */
#include "support/load.h"

#include "port/lldp/lldp.h"
#include "port/shim.h"
#include "reader/loader.h"
#include "wire/roce.h"

#define LOW_MAC UINT64_C(0x000000000002)
#define HIGH_MAC UINT64_C(0xfe0000000002)
#define WILLING "defaults.dcbx={willing=true}"
#define UNWILLING "defaults.dcbx={willing=false}"

static struct {
	struct weir_spec spec;
	struct weir_pool pool;
	struct weir_node node;
	struct weir_port port;
	struct weir_log log;
	const struct weir_lldp_status *status;
	uint64_t now_ps;
	unsigned int sent;
	uint64_t sent_ps[64];
	struct weir_lldpdu said; /* last */
	unsigned int priority, dscp; /* to which RoCE was last moved */
} rig;

static unsigned int silent(struct weir_port *port UNUSED, struct rte_mbuf **frames UNUSED,
			   unsigned int max UNUSED, uint64_t now_ps UNUSED)
{
	return 0;
}

static void move(struct weir_port *port UNUSED, unsigned int priority, unsigned int dscp,
		 uint64_t now_ps UNUSED)
{
	rig.priority = priority;
	rig.dscp = dscp;
}

static void start(const char *port, const char *override, const char *another)
{
	static const struct weir_node_ops ops = {.tx = silent};

	memset(&rig, 0, sizeof(rig));
	rig.spec = LOAD(STAR, NULL, override, another);
	rig.pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	rig.node = (struct weir_node){.ops = &ops, .pool = &rig.pool};
	weir_port_init(&rig.port, &rig.node, &rig.spec.lab,
		       (uint32_t)(port_of(&rig.spec, port) - rig.spec.lab.ports));
	weir_log_init(&rig.log);
	rig.port.attachment = (struct weir_attachment){.whole_pool = &rig.pool, .log = &rig.log};
	weir_lldp_attach(&rig.port, &rig.spec.lab, move);
	rig.status = weir_lldp_status(&rig.port);
}

static int stop(void **state UNUSED)
{
	assert_int_equal(rig.pool.in_use, 0);
	weir_shims_destroy(&rig.port);
	weir_log_free(&rig.log);
	weir_pool_destroy(&rig.pool);
	weir_spec_free(&rig.spec);
	return 0;
}

static void run_until(uint64_t end_ps)
{
	for (uint64_t due_ps; (due_ps = weir_shims_next_ps(&rig.port)) <= end_ps;) {
		struct rte_mbuf *frame;

		rig.now_ps = RTE_MAX(rig.now_ps, due_ps);
		weir_shims_step(&rig.port, rig.now_ps);
		if (weir_port_tx(&rig.port, &frame, 1, rig.now_ps) == 0)
			continue;
		assert_true(weir_lldp_read(weir_frame_data(frame) + WEIR_ETHER_BYTES,
					   frame->data_len - WEIR_ETHER_BYTES, 0, &rig.said));
		rig.sent_ps[rig.sent++] = rig.now_ps;
		weir_pool_put(&rig.pool, frame);
	}
	rig.now_ps = end_ps;
}

/* A millisecond passes after it. */
static void hear(struct weir_lldpdu pdu)
{
	struct rte_mbuf *frame = weir_pool_get_whole(&rig.pool);

	pdu.port = (struct weir_lldp_id){WEIR_LLDP_PORT_MAC, {.length = 6}};
	weir_put_mac(pdu.port.text.bytes, pdu.src_mac);
	pdu.chassis = pdu.port;
	weir_frame_set_held(frame, weir_lldp_write(weir_frame_data(frame), &pdu));
	weir_port_rx(&rig.port, &frame, 1, rig.now_ps);
	run_until(rig.now_ps + WEIR_MS);
}

#define HEAR(...) hear((struct weir_lldpdu){.src_mac = LOW_MAC, .ttl_s = 120, __VA_ARGS__})

static struct weir_lldpdu pfc_from(uint64_t mac, uint8_t pfc, bool willing)
{
	return (struct weir_lldpdu){
		.src_mac = mac, .ttl_s = 120, .has_pfc = true, .pfc = pfc, .pfc_willing = willing};
}

/* Empties the log, and returns how many entries were of that kind. */
static unsigned int logged(enum weir_log_kind kind)
{
	unsigned int count = 0;

	for (struct weir_log_entry entry; weir_log_read(&rig.log, &entry);)
		count += entry.kind == kind;
	return count;
}

static enum weir_dcbx_state state_of(enum weir_dcbx_feature feature)
{
	return rig.status->dcbx.outcomes[feature].state;
}

static void it_speaks_every_interval_and_four_times_fast_to_a_new_neighbour(void **state UNUSED)
{
	static const uint64_t times_s[] = {0, 30, 40, 41, 42, 43, 73, 103};

	start("h0.p0", "defaults.lldp={enabled=true}", NULL);
	run_until(40 * WEIR_S);
	HEAR();
	run_until(60 * WEIR_S);
	HEAR();
	run_until(110 * WEIR_S);
	assert_int_equal(rig.sent, WEIR_DIM(times_s));
	for (size_t i = 0; i < WEIR_DIM(times_s); i++)
		assert_int_equal(rig.sent_ps[i], times_s[i] * WEIR_S);
	assert_int_equal(rig.said.ttl_s, 121);
	assert_false(rig.said.has_pfc);
	assert_int_equal(logged(WEIR_LOG_lldp_neighbour_found), 1);
}

static void
a_neighbour_that_keeps_changing_gets_five_frames_and_then_one_a_second(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	for (unsigned int i = 0; i < 2500; i++)
		hear(pfc_from(LOW_MAC, 1 << i % 2, false));
	assert_int_equal(rig.sent, 7);
	assert_int_equal(rig.sent_ps[6], 2 * WEIR_S);
}

static void what_was_adopted_lasts_for_the_time_to_live(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	hear(pfc_from(LOW_MAC, 0x30, false));
	assert_int_equal(rig.port.lossless, 0x30);
	assert_int_equal(rig.said.pfc, 0x30);
	weir_pause_set(&rig.port.pause, 4, 1000 * WEIR_S, 0, rig.now_ps);
	run_until(120 * WEIR_S - 1);
	assert_int_equal(rig.status->neighbour_count, 1);
	run_until(120 * WEIR_S);
	assert_int_equal(rig.port.lossless, 0x08);
	assert_int_equal(rig.said.pfc, 0x08);
	assert_int_equal(weir_pause_mask(&rig.port.pause, rig.now_ps), 0);
	assert_int_equal(logged(WEIR_LOG_lldp_neighbour_lost), 1);

	hear(pfc_from(LOW_MAC, 0x30, false));
	hear((struct weir_lldpdu){.src_mac = LOW_MAC});
	assert_int_equal(rig.status->neighbour_count, 0);
	assert_int_equal(logged(WEIR_LOG_dcbx_restored), 1);
}

static void of_two_willing_ports_the_lower_address_prevails(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	hear(pfc_from(LOW_MAC, 0x10, true));
	assert_int_equal(rig.port.lossless, 0x10);
	weir_shims_link_returned(&rig.port, rig.now_ps, rig.now_ps);
	hear(pfc_from(HIGH_MAC, 0x10, true));
	assert_int_equal(rig.port.lossless, 0x08);
	assert_int_equal(state_of(WEIR_DCBX_PFC), WEIR_DCBX_PENDING);
	assert_int_equal(logged(WEIR_LOG_dcbx_mismatch), 0);
	run_until(5 * WEIR_S);
	hear(pfc_from(HIGH_MAC, 0x10, true));
	assert_int_equal(state_of(WEIR_DCBX_PFC), WEIR_DCBX_MISMATCH);
	assert_int_equal(logged(WEIR_LOG_dcbx_mismatch), 1);
	hear(pfc_from(HIGH_MAC, 0x08, true));
	assert_int_equal(logged(WEIR_LOG_dcbx_resolved), 1);
}

static void a_switch_takes_only_the_priorities_that_have_headroom(void **state UNUSED)
{
	start("s0.p0", WILLING, "defaults.dcbx.pfc=[]");
	hear(pfc_from(LOW_MAC, 0x18, false));
	assert_int_equal(rig.port.lossless, 0x08);
	assert_int_equal(rig.said.pfc, 0x08);
	assert_int_equal(state_of(WEIR_DCBX_PFC), WEIR_DCBX_MISMATCH);
}

static void a_port_that_ignores_pauses_claims_none(void **state UNUSED)
{
	start("h0.p0", WILLING, "defaults.obey_pfc=false");
	hear(pfc_from(LOW_MAC, 0x08, false));
	assert_true(rig.said.pfc == 0 && !rig.said.pfc_willing);
	assert_int_equal(state_of(WEIR_DCBX_PFC), WEIR_DCBX_MISMATCH);
}

static void several_neighbours_have_no_say(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	for (uint64_t i = 0; i < WEIR_LLDP_MAX_NEIGHBOURS + 2; i++)
		hear(pfc_from(LOW_MAC + i, 0x10, false));
	assert_int_equal(rig.status->neighbour_count, WEIR_LLDP_MAX_NEIGHBOURS);
	assert_int_equal(rig.status->ignored_frames, 2);
	assert_int_equal(rig.port.lossless, 0x08);
	assert_int_equal(state_of(WEIR_DCBX_PFC), WEIR_DCBX_MISMATCH);
}

/* The thousandths of the bytes that go to priority 3. */
static unsigned int share_of_3(unsigned int ready)
{
	unsigned int frames = 0;

	for (unsigned int i = 0; i < 100000; i++) {
		const unsigned int priority = weir_sched_pick(&rig.port.sched, ready);

		weir_sched_charge(&rig.port.sched, ready, priority, 1000);
		frames += priority == 3;
	}
	return frames / 100;
}

static const struct weir_ets grouped = {
	.classes = {0, 0, 0, 1, 0, 2, WEIR_ETS_UNLIMITED_CLASS, 0},
	.percents = {30, 70, 0},
	.algorithms = {WEIR_ETS_WEIGHTED, WEIR_ETS_WEIGHTED, WEIR_ETS_WEIGHTED},
};

static void a_traffic_class_has_its_share_however_many_priorities_use_it(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	assert_in_range(share_of_3(0x09), 480, 520);
	HEAR(.has_recommendation = true, .recommendation = grouped);
	assert_memory_equal(&rig.said.ets, &grouped, sizeof(grouped));
	assert_false(rig.said.has_recommendation);
	assert_in_range(share_of_3(0x09), 698, 701);
	assert_in_range(share_of_3(0x9f), 698, 701);
	assert_in_range(share_of_3(0x28), 995, 1000);
	assert_int_equal(share_of_3(0x48), 0);
}

static void a_recommendation_that_cannot_be_kept_is_a_mismatch(void **state UNUSED)
{
	struct weir_ets bad[] = {grouped, grouped, grouped, grouped};

	bad[0].percents[0] = 29;
	bad[1].algorithms[2] = WEIR_ETS_CREDIT_SHAPER;
	bad[2].classes[0] = 9;
	bad[3].classes[7] = 3;
	start("h0.p0", WILLING, NULL);

	const struct weir_sched own = rig.port.sched;

	for (size_t i = 0; i < WEIR_DIM(bad); i++) {
		HEAR(.has_recommendation = true, .recommendation = bad[i]);
		assert_int_equal(logged(WEIR_LOG_dcbx_mismatch), 1);
		assert_memory_equal(rig.port.sched.quantum_bytes, own.quantum_bytes,
				    sizeof(own.quantum_bytes));
		assert_int_equal(rig.said.ets.classes[7], 7);
	}
}

static void a_changed_lab_is_advertised_but_leaves_what_was_adopted(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);

	struct weir_port_spec *spec = &rig.spec.lab.ports[rig.port.spec - rig.spec.lab.ports];

	HEAR(.has_recommendation = true, .recommendation = grouped, .has_pfc = true, .pfc = 0x08);
	spec->obey_pfc = false;
	spec->dcbx.weights[3] = 48;
	weir_sched_init(&rig.port.sched, rig.spec.lab.classes);
	weir_lldp_follow_lab(&rig.port, rig.now_ps);
	run_until(rig.now_ps + WEIR_MS);
	assert_int_equal(rig.said.pfc, 0);
	assert_int_equal(logged(WEIR_LOG_dcbx_mismatch), 1);
	assert_in_range(share_of_3(0x09), 698, 701);
	weir_shims_link_returned(&rig.port, rig.now_ps, rig.now_ps);
	assert_in_range(share_of_3(0x09), 730, 760);
}

static void a_neighbour_heard_as_the_link_returns_is_kept(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	hear(pfc_from(HIGH_MAC, 0x20, false));
	run_until(WEIR_S);
	hear(pfc_from(LOW_MAC, 0x10, false));
	weir_shims_link_returned(&rig.port, WEIR_MS, rig.now_ps);
	assert_int_equal(rig.status->neighbour_count, 1);
	assert_int_equal(rig.port.lossless, 0x10);
}

static void an_unwilling_port_keeps_its_own(void **state UNUSED)
{
	start("h0.p0", UNWILLING, NULL);
	HEAR(.has_recommendation = true, .recommendation = grouped, .has_pfc = true, .pfc = 0x10,
	     .has_applications = true, .application_count = 1,
	     .applications = {{4, WEIR_SELECTOR_PORT, WEIR_ROCE_UDP_PORT}});
	assert_int_equal(rig.port.lossless, 0x08);
	assert_int_equal(rig.priority, 0);
	assert_int_equal(state_of(WEIR_DCBX_ETS), WEIR_DCBX_OWN);
	assert_int_equal(logged(WEIR_LOG_dcbx_mismatch), 2);
}

static void a_host_takes_roces_priority_from_its_port_or_else_its_dscp(void **state UNUSED)
{
	start("h0.p0", WILLING, NULL);
	HEAR(.has_applications = true, .application_count = 2,
	     .applications = {{4, WEIR_SELECTOR_UDP, WEIR_ROCE_UDP_PORT},
			      {4, WEIR_SELECTOR_DSCP, 35}});
	assert_true(rig.priority == 4 && rig.dscp == 35);
	HEAR(.has_applications = true, .application_count = 1,
	     .applications = {{5, WEIR_SELECTOR_DSCP, 26}});
	assert_true(rig.priority == 5 && rig.dscp == 26);
	assert_int_equal(state_of(WEIR_DCBX_APPLICATION), WEIR_DCBX_ADOPTED);
	HEAR();
	assert_true(rig.priority == 3 && rig.dscp == 26);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, stop)
	const struct CMUnitTest tests[] = {
		TEST(it_speaks_every_interval_and_four_times_fast_to_a_new_neighbour),
		TEST(a_neighbour_that_keeps_changing_gets_five_frames_and_then_one_a_second),
		TEST(what_was_adopted_lasts_for_the_time_to_live),
		TEST(of_two_willing_ports_the_lower_address_prevails),
		TEST(a_switch_takes_only_the_priorities_that_have_headroom),
		TEST(a_port_that_ignores_pauses_claims_none),
		TEST(several_neighbours_have_no_say),
		TEST(a_traffic_class_has_its_share_however_many_priorities_use_it),
		TEST(a_recommendation_that_cannot_be_kept_is_a_mismatch),
		TEST(a_changed_lab_is_advertised_but_leaves_what_was_adopted),
		TEST(a_neighbour_heard_as_the_link_returns_is_kept),
		TEST(an_unwilling_port_keeps_its_own),
		TEST(a_host_takes_roces_priority_from_its_port_or_else_its_dscp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
