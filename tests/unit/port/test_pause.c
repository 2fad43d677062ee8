/* SPDX-License-Identifier: BSD-3-Clause */
/* Pause timers, and the frames that set them. */
#include "support/load.h"

#include "port/port.h"
#include "reader/loader.h"
#include "wire/pfc.h"

static void a_timer_runs_out(void **state UNUSED)
{
	struct weir_pause pause = {0};

	assert_int_equal(weir_pause_mask(&pause, 0), 0);
	weir_pause_set(&pause, 3, 100, 0, 10);
	weir_pause_set(&pause, 7, 50, 0, 20);
	assert_int_equal(weir_pause_mask(&pause, 69), 0x88);
	assert_int_equal(pause.change_ps, 70);
	assert_int_equal(weir_pause_mask(&pause, 70), 0x08);
	assert_int_equal(weir_pause_total_ps(&pause, 3, 70), 60);
	assert_int_equal(weir_pause_mask(&pause, 110), 0);
	assert_int_equal(pause.change_ps, WEIR_NEVER);
	assert_int_equal(weir_pause_total_ps(&pause, 3, 1000), 100);
}

static void a_new_time_replaces_the_old(void **state UNUSED)
{
	struct weir_pause pause = {0};

	weir_pause_set(&pause, 0, 100, 0, 0);
	weir_pause_set(&pause, 0, 100, 0, 50);
	assert_int_equal(pause.change_ps, 150);
	weir_pause_set(&pause, 0, 10, 0, 60);
	assert_int_equal(pause.change_ps, 70);

	weir_pause_set(&pause, 0, 0, 0, 100);
	assert_int_equal(weir_pause_mask(&pause, 100), 0);
	weir_pause_set(&pause, 0, 100, 0, 200);
	weir_pause_set(&pause, 0, 0, 0, 205);
	assert_int_equal(weir_pause_mask(&pause, 205), 0);
	assert_int_equal(weir_pause_total_ps(&pause, 0, 1000), 70 + 5);
}

static void a_reaction_delays_both_ends(void **state UNUSED)
{
	struct weir_pause pause = {0};

	weir_pause_set(&pause, 0, 1000, 30, 0);
	assert_int_equal(weir_pause_mask(&pause, 29), 0);
	assert_int_equal(weir_pause_total_ps(&pause, 0, 29), 0);
	assert_int_equal(weir_pause_mask(&pause, 30), 1);
	/* A refresh opens no gap. */
	weir_pause_set(&pause, 0, 1000, 30, 100);
	assert_int_equal(weir_pause_mask(&pause, 101), 1);
	weir_pause_set(&pause, 0, 0, 30, 200);
	assert_int_equal(weir_pause_mask(&pause, 229), 1);
	assert_int_equal(weir_pause_mask(&pause, 230), 0);
	assert_int_equal(weir_pause_total_ps(&pause, 0, 230), 200);
}

static void an_xon_never_lengthens_a_pause(void **state UNUSED)
{
	struct weir_pause pause = {0};

	weir_pause_set(&pause, 0, 100, 30, 0);
	weir_pause_set(&pause, 0, 0, 30, 129);
	assert_int_equal(weir_pause_mask(&pause, 130), 0);
}

/* A frame's bytes from its opcode on. The times are 0x100 times one more than the priority. */
#define PFC(vector) "\x01\x01\x00" vector "\x01\0\x02\0\x03\0\x04\0\x05\0\x06\0\x07\0\x08\0"
#define LONGEST "\x01\x01\x00\x08\0\0\0\0\0\0\xff\xff\0\0\0\0\0\0\0\0"
#define LINK_PAUSE "\x00\x01\xff\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

/* What a port of the star, where only priority 3 is lossless, is like after one frame. */
static struct weir_port after(const char body[20], const char *override, uint64_t hold_ps)
{
	struct weir_spec spec = LOAD(STAR, NULL, override);
	struct weir_pool pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	struct rte_mbuf *frame = weir_pool_get(&pool);
	struct weir_port port;

	weir_port_init(&port, NULL, &spec.lab, 0);
	port.attachment.hold_ps = hold_ps;
	weir_ether_write(weir_frame_data(frame), 0x0180c2000001, 2, -1, 0x8808);
	memcpy(weir_frame_data(frame) + WEIR_ETHER_BYTES, body, 20);
	weir_frame_set_held(frame, WEIR_MIN_FRAME_BYTES);
	weir_port_receive_control(&port, frame, 0);
	weir_pause_update(&port.pause, 0);
	weir_pool_destroy(&pool);
	weir_spec_free(&spec);
	return port;
}

static void a_quantum_is_512_bit_times(void **state UNUSED)
{
	assert_int_equal(after(PFC("\x08"), NULL, 0).pause.change_ps, 0x400 * 5120);
	assert_int_equal(after(PFC("\x08"), "defaults.speed=10G", 0).pause.change_ps,
			 0x400 * 51200);
	assert_int_equal(after(PFC("\x08"), "defaults.reaction=2us", 0).pause.spans[3].until_ps,
			 2 * WEIR_US + 0x400 * 5120);
}

static void only_the_longest_pause_is_held(void **state UNUSED)
{
	assert_int_equal(after(PFC("\x08"), NULL, WEIR_S).pause.change_ps, 0x400 * 5120);
	assert_int_equal(after(LONGEST, NULL, WEIR_S).pause.change_ps, WEIR_S + 0xffff * 5120);
}

static void only_enabled_lossless_priorities_pause(void **state UNUSED)
{
	struct weir_port port = after(PFC("\xf7"), NULL, 0);

	assert_int_equal(port.pause.paused, 0);
	assert_int_equal(port.priorities[0].xoff_rx_frames, 1);
	assert_int_equal(port.priorities[3].xoff_rx_frames, 0);
	assert_int_equal(after(PFC("\xff"), NULL, 0).pause.paused, 0x08);
	assert_int_equal(after(PFC("\xff"), "classes.cnp.lossless=true", 0).pause.paused, 0x48);
}

static void some_pauses_are_only_counted(void **state UNUSED)
{
	struct weir_port port = after(PFC("\x08"), "defaults.obey_pfc=false", 0);

	assert_int_equal(port.pause.paused, 0);
	assert_int_equal(port.counters.pfc_rx_frames, 1);
	port = after(LINK_PAUSE, NULL, 0);
	assert_int_equal(port.pause.paused, 0);
	assert_int_equal(port.counters.link_pause_rx_frames, 1);
	assert_int_equal(port.counters.pfc_rx_frames, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_timer_runs_out),
		cmocka_unit_test(a_new_time_replaces_the_old),
		cmocka_unit_test(a_reaction_delays_both_ends),
		cmocka_unit_test(an_xon_never_lengthens_a_pause),
		cmocka_unit_test(a_quantum_is_512_bit_times),
		cmocka_unit_test(only_the_longest_pause_is_held),
		cmocka_unit_test(only_enabled_lossless_priorities_pause),
		cmocka_unit_test(some_pauses_are_only_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
