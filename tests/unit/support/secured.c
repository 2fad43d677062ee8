/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/secured.h"

#include "base/built.h"

void need_macsec(void)
{
	struct weir_error err;

	if (WEIR_HAS_MACSEC) {
		assert_int_equal(weir_gcm_start(&err), 0);
		return;
	}
	assert_int_equal(weir_gcm_start(&err), -ENOTSUP);
	print_message("%s\n", err.text);
	skip();
}

static struct rte_mbuf *to_mbuf(struct end *end, const struct frame *frame)
{
	struct rte_mbuf *mbuf = frame->bytes > end->pool.room_bytes
					? weir_pool_get_whole(&end->pool)
					: weir_pool_get(&end->pool);

	memcpy(weir_frame_data(mbuf), frame->data, frame->bytes);
	weir_frame_set_held(mbuf, frame->bytes);
	return mbuf;
}

static struct frame from_mbuf(struct end *end, struct rte_mbuf *mbuf)
{
	struct frame frame = {.bytes = mbuf->pkt_len};

	assert_in_range(frame.bytes, 1, sizeof(frame.data));
	memcpy(frame.data, weir_frame_data(mbuf), frame.bytes);
	weir_pool_put(&end->pool, mbuf);
	return frame;
}

static void node_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		    uint64_t now_ps UNUSED)
{
	struct end *end = WEIR_CONTAINER(port, struct end, port);

	assert_int_equal(count, 1);
	end->delivered = from_mbuf(end, frames[0]);
}

static unsigned int node_tx(struct weir_port *port, struct rte_mbuf **frames,
			    unsigned int max UNUSED, uint64_t now_ps UNUSED)
{
	struct end *end = WEIR_CONTAINER(port, struct end, port);

	frames[0] = to_mbuf(end, &end->outgoing);
	weir_port_charge_control(port, frames[0]);
	return 1;
}

void end_open(struct end *end, const struct weir_spec *spec, uint32_t port)
{
	static const struct weir_node_ops ops = {.rx = node_rx, .tx = node_tx};

	end->pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	end->node = (struct weir_node){.ops = &ops, .pool = &end->pool};
	weir_port_init(&end->port, &end->node, &spec->lab, port);
	end->port.attachment.whole_pool = &end->pool;
}

void end_close(struct end *end)
{
	weir_shims_destroy(&end->port);
	assert_int_equal(end->pool.in_use, 0);
	weir_pool_destroy(&end->pool);
}

struct frame end_send(struct end *end, const struct frame *plain)
{
	struct rte_mbuf *mbuf;

	end->outgoing = *plain;
	return weir_port_tx(&end->port, &mbuf, 1, 0) == 1 ? from_mbuf(end, mbuf)
							  : (struct frame){0};
}

struct frame end_send_any(struct end *end)
{
	struct frame plain = {.bytes = WEIR_MIN_FRAME_BYTES};

	weir_ether_write(plain.data, 2, end->port.spec->mac, -1, WEIR_ETHER_IPV4);
	return end_send(end, &plain);
}

enum weir_drop end_receive(struct end *end, const struct frame *frame)
{
	struct rte_mbuf *mbuf = to_mbuf(end, frame);
	enum weir_drop drop = 0;

	memset(end->port.drops, 0, sizeof(end->port.drops));
	end->delivered.bytes = 0;
	weir_port_rx(&end->port, &mbuf, 1, 0);
	while (drop < WEIR_DROPS && end->port.drops[drop] == 0)
		drop++;
	assert_int_equal(drop == WEIR_NO_DROP, end->delivered.bytes > 0);
	return drop;
}

struct weir_sectag tag_of(const struct frame *frame)
{
	struct weir_sectag tag = {0};

	assert_int_equal(weir_sectag_read(frame->data, frame->bytes, &tag), WEIR_SECTAG_VALID);
	return tag;
}
