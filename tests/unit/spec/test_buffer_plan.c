/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/load.h"

#include <stdio.h>
#include <sys/param.h>

#include "reader/loader.h"
#include "spec/buffer_plan.h"

/* The cells that the worst of all frame sizes takes, counted one size at a time. */
static uint64_t worst_cells(const struct weir_spec *spec, uint64_t reaction_quanta)
{
	const struct weir_buffer_spec *buffer = &spec->lab.nodes[0].sw.buffer;
	const struct weir_port_spec *port = &spec->lab.ports[0];
	uint64_t longest = weir_port_max_frame_bytes(port), worst = 0;
	/* Our own frame, the pause, the link both ways, and the peer's reaction. */
	uint64_t wire_bytes = (longest + 24) + (60 + 24) +
			      weir_ps_to_bytes(2 * port->delay_ps, port->speed_bps) +
			      reaction_quanta * 64;

	for (uint64_t bytes = 60; bytes <= longest; bytes++) {
		uint64_t cells = WEIR_DIV_CEIL(wire_bytes, bytes + 24) * weir_cells(buffer, bytes);

		/* With the frame that crossed the threshold. */
		worst = MAX(worst, cells + weir_cells(buffer, longest));
	}
	return worst;
}

static void auto_headroom_holds_every_frame_size(void **state UNUSED)
{
	/* The quanta are those of 802.3 annex 31B. */
	static const struct {
		const char *speed, *delay, *mtu;
		uint64_t quanta;
	} links[] = {
		{"defaults.speed=100M", "defaults.delay=0", "defaults.mtu=1500", 2},
		{"defaults.speed=10G", "defaults.delay=25ns", "defaults.mtu=9216", 67},
		{"defaults.speed=40G", "defaults.delay=1us", "defaults.mtu=1500", 118},
		{"defaults.speed=100G", "defaults.delay=1us", "defaults.mtu=4200", 394},
		{"defaults.speed=400G", "defaults.delay=50us", "defaults.mtu=4200", 905},
	};

	for (size_t i = 0; i < WEIR_DIM(links); i++) {
		for (unsigned int cell_bytes = 64; cell_bytes <= 4096; cell_bytes += 16) {
			char cell[32];

			snprintf(cell, sizeof(cell), "defaults.buffer.cell=%u", cell_bytes);

			struct weir_spec spec =
				LOAD(STAR, NULL, "fabric.hosts=1", "defaults.buffer.size=1GB",
				     links[i].speed, links[i].delay, links[i].mtu, cell);
			uint64_t worst = worst_cells(&spec, links[i].quanta);
			uint64_t frame_cells = WEIR_DIV_CEIL(
				weir_port_max_frame_bytes(spec.lab.ports), cell_bytes);

			/* Enough, and no more than the frame that the peer had begun too much. */
			assert_in_range(weir_headroom_cells(&spec.lab, 0, 3), worst,
					worst + frame_cells);
			weir_spec_free(&spec);
		}
	}
}

static void a_slow_peer_needs_more_headroom(void **state UNUSED)
{
	/* 10 us at 100G is 125,000 bytes, of which the standard allows 394 * 64 anyway. */
	struct weir_spec spec = LOAD(STAR, NULL, "hosts.h1.reaction=10us");
	uint64_t more = weir_headroom_cells(&spec.lab, 1, 3) - weir_headroom_cells(&spec.lab, 0, 3);

	assert_in_range(more, (125000 - 394 * 64) / 84, (125000 - 394 * 64) / 84 + 1);
	assert_int_equal(weir_headroom_cells(&spec.lab, 1, 6), 0);
	assert_int_equal(weir_xon_offset_cells(&spec.lab, 1, 3), 2 * 17);
	weir_spec_free(&spec);
}

static void the_parts_add_up_to_the_buffer(void **state UNUSED)
{
	struct weir_spec spec = LOAD(STAR, NULL, "classes.roce.headroom=25601",
				     "classes.cnp.reserve=1KiB", "classes.cnp.headroom=1MB");
	struct weir_buffer_plan plan = weir_buffer_plan(&spec.lab, spec.lab.nodes);

	assert_int_equal(plan.total_cells, 131072);
	assert_int_equal(plan.reserved_cells, 9 * 4);
	assert_int_equal(plan.headroom_cells, 9 * 101);
	assert_int_equal(plan.shared_cells, 131072 - 9 * 105);
	weir_spec_free(&spec);

	spec = LOAD(STAR, NULL, "defaults.buffer={size=\"1MiB\"; headroom_pool=\"256KiB\"}");
	plan = weir_buffer_plan(&spec.lab, spec.lab.nodes);
	assert_int_equal(plan.headroom_cells, 1024);
	assert_int_equal(plan.shared_cells, 3072);
	weir_spec_free(&spec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(auto_headroom_holds_every_frame_size),
		cmocka_unit_test(a_slow_peer_needs_more_headroom),
		cmocka_unit_test(the_parts_add_up_to_the_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
