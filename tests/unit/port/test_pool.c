/* SPDX-License-Identifier: BSD-3-Clause */
/* Heap pools, and the lists and rings that hold their frames. */
#include "support/unit.h"

#include <glib.h>

#include "port/ring.h"

static void a_heap_pool_grows_and_reuses(void **state UNUSED)
{
	struct weir_pool pool = weir_pool_on_heap(1000);
	struct weir_fifo fifo = {0};
	struct rte_mbuf *frame = NULL;

	for (int i = 0; i < 1000; i++) {
		frame = weir_pool_get(&pool);
		assert_true(rte_pktmbuf_tailroom(frame) >= 1000);
		memset(weir_frame_data(frame), i, 1000);
		weir_frame_set_held(frame, 1000);
		weir_frame_meta(frame)->elided_bytes = 5;
		weir_fifo_push(&fifo, frame);
	}
	assert_int_equal(pool.in_use, 1000);
	for (int i = 0; i < 1000; i++) {
		frame = weir_fifo_pop(&fifo);
		assert_int_equal(weir_frame_data(frame)[0], (uint8_t)i);
		assert_int_equal(weir_frame_data(frame)[999], (uint8_t)i);
		weir_pool_put(&pool, frame);
	}
	assert_true(weir_fifo_is_empty(&fifo));
	assert_int_equal(pool.in_use, 0);
	assert_ptr_equal(weir_pool_get(&pool), frame);
	assert_int_equal(weir_frame_bytes(frame), 0);
	weir_pool_destroy(&pool);
}

static void the_largest_frames_are_reused_too(void **state UNUSED)
{
	struct weir_pool pool = weir_pool_on_heap(WEIR_MAX_FRAME_BYTES);
	struct rte_mbuf *frame = weir_pool_get(&pool);
	struct rte_mbuf *whole = weir_pool_get_whole(&pool);

	weir_pool_put(&pool, frame);
	weir_pool_put(&pool, whole);
	assert_ptr_equal(weir_pool_get(&pool), frame);
	assert_ptr_equal(weir_pool_get_whole(&pool), whole);
	weir_pool_destroy(&pool);
}

static void a_copy_keeps_the_elided_zeros(void **state UNUSED)
{
	struct weir_pool pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	struct rte_mbuf *frame = weir_pool_get(&pool);
	uint8_t scratch[1000], whole[1000] = {0};

	memset(weir_frame_data(frame), 0xee, 100);
	weir_frame_set_held(frame, 100);
	weir_frame_meta(frame)->elided_bytes = 900;
	memset(whole, 0xee, 92);
	memset(whole + 992, 0xee, 8);
	memset(scratch, 1, sizeof(scratch));

	struct rte_mbuf *copy = weir_pool_copy(&pool, frame);

	assert_int_equal(weir_frame_bytes(copy), 1000);
	assert_memory_equal(weir_frame_whole(copy, scratch), whole, 1000);
	weir_pool_destroy(&pool);
}

/* As when a bridge floods a frame that an earlier bridge has tagged. */
static void a_full_frame_with_a_tag_can_be_copied(void **state UNUSED)
{
	struct weir_pool pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	struct rte_mbuf *frame = weir_pool_get(&pool);
	const uint32_t bytes = WEIR_FRAME_HEAD_BYTES + WEIR_VLAN_BYTES;

	frame->data_off -= WEIR_VLAN_BYTES;
	memset(weir_frame_data(frame), 0xee, bytes);
	weir_frame_set_held(frame, bytes);

	struct rte_mbuf *copy = weir_pool_copy(&pool, frame);

	assert_non_null(copy);
	assert_int_equal(weir_frame_bytes(copy), bytes);
	assert_memory_equal(weir_frame_data(copy), weir_frame_data(frame), bytes);
	weir_pool_destroy(&pool);
}

static void a_one_way_flow_between_pools_takes_bounded_memory(void **state UNUSED)
{
	struct weir_pool sender = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	struct weir_pool receiver = weir_pool_share(&sender);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (int i = 0; i < 10000; i++) {
		struct rte_mbuf *frame = weir_pool_get(&sender);

		g_hash_table_add(seen, frame);
		weir_pool_put(&receiver, frame);
	}
	assert_in_range(g_hash_table_size(seen), 1, 4 * WEIR_BURST);
	assert_int_equal(sender.in_use + receiver.in_use, 0);
	weir_pool_destroy(&sender);
}

static void a_ring_holds_exactly_its_slots(void **state UNUSED)
{
	for (unsigned int slots = 63; slots <= 65; slots++) {
		struct weir_pool pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
		struct rte_ring *ring = weir_ring_create(slots, sizeof(struct rte_mbuf *));

		while (!rte_ring_full(ring))
			assert_int_equal(rte_ring_sp_enqueue(ring, weir_pool_get(&pool)), 0);
		assert_int_equal(pool.in_use, slots);
		weir_ring_destroy_with_frames(ring, &pool);
		assert_int_equal(pool.in_use, 0);
		weir_pool_destroy(&pool);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_heap_pool_grows_and_reuses),
		cmocka_unit_test(the_largest_frames_are_reused_too),
		cmocka_unit_test(a_copy_keeps_the_elided_zeros),
		cmocka_unit_test(a_full_frame_with_a_tag_can_be_copied),
		cmocka_unit_test(a_one_way_flow_between_pools_takes_bounded_memory),
		cmocka_unit_test(a_ring_holds_exactly_its_slots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
