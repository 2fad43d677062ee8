/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that a host takes without parsing must be ones that would have parsed alike. */
#include "support/unit.h"

#include "host/interleaved.h"

#define FRAME_BYTES 122

static struct rte_mbuf *make_frame(struct weir_pool *pool, uint8_t version, int tci, uint8_t sender)
{
	const struct weir_ip src = {version, {10, 0, 0, sender}}, dst = {version, {10, 0, 1, 1}};
	struct rte_mbuf *frame = weir_pool_get(pool);
	uint8_t *data = memset(weir_frame_data(frame), 0, FRAME_BYTES), *end = data + FRAME_BYTES;
	uint8_t *ip = data + weir_ether_write(data, 2, 0x100 + sender, tci,
					      version == 4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
	uint8_t *udp = ip + weir_ip_write(ip, &src, &dst, WEIR_ECN_CE, WEIR_IP_UDP, 64);

	if (version == 4)
		WEIR_PUT(ip, ipv4, total_length, (uint16_t)(end - ip));
	else
		WEIR_PUT(ip, ipv6, payload_length, (uint16_t)(end - udp));
	WEIR_PUT(udp, udp, src_port, sender);
	WEIR_PUT(udp, udp, dst_port, WEIR_ROCE_UDP_PORT);
	WEIR_PUT(udp, udp, length, (uint16_t)(end - udp));
	weir_bth_write(udp + WEIR_UDP_BYTES, WEIR_OP_SEND_ONLY, 0, 0x100 + sender, false, sender);
	weir_frame_set_held(frame, FRAME_BYTES);
	return frame;
}

static void assert_parsed_as(const struct weir_packet *first, struct rte_mbuf *frame)
{
	const struct weir_headers *a = &first->headers;
	struct weir_headers b;

	assert_int_equal(weir_parse(weir_frame_data(frame), frame->data_len, frame->pkt_len, &b),
			 WEIR_FRAME_ROCE);
	assert_true(a->ether_type == b.ether_type && a->tci == b.tci && a->l4_at == b.l4_at &&
		    a->end_at == b.end_at && a->traffic_class == b.traffic_class &&
		    a->payload_at == b.payload_at && a->payload_bytes == b.payload_bytes);
	assert_int_equal(weir_ether_dst(weir_frame_data(frame)), weir_ether_dst(first->data));
}

static void no_bit_that_matters_is_overlooked(void **state UNUSED)
{
	struct weir_pool pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);

	for (unsigned int kind = 0; kind < 4; kind++) {
		const uint8_t version = kind % 2 == 0 ? 4 : 6;
		const int tci = kind < 2 ? -1 : 7;
		struct rte_mbuf *frames[] = {make_frame(&pool, version, tci, 1),
					     make_frame(&pool, version, tci, 2)};
		struct weir_packet first = {.data = weir_frame_data(frames[0])};

		weir_parse(first.data, FRAME_BYTES, FRAME_BYTES, &first.headers);
		assert_int_equal(weir_count_interleaved(&first, frames, 2), 2);
		for (unsigned int bit = 0; bit < 8 * FRAME_BYTES; bit++) {
			weir_frame_data(frames[1])[bit / 8] ^= 1U << bit % 8;
			if (weir_count_interleaved(&first, frames, 2) == 2)
				assert_parsed_as(&first, frames[1]);
			weir_frame_data(frames[1])[bit / 8] ^= 1U << bit % 8;
		}
		weir_frame_set_held(frames[1], FRAME_BYTES - 1);
		assert_int_equal(weir_count_interleaved(&first, frames, 2), 1);
	}
	weir_pool_destroy(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_bit_that_matters_is_overlooked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
