/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/mangle.h"

#include "wire/inner.h"

void weir_port_mark(struct weir_port *port, struct rte_mbuf *frame)
{
	struct weir_headers headers;

	if (weir_parse(weir_frame_data(frame), frame->data_len, weir_frame_bytes(frame), &headers) <
	    WEIR_FRAME_IP)
		return;

	const unsigned int ecn = headers.traffic_class & WEIR_ECN_MASK;

	if (ecn == WEIR_ECN_NOT_ECT || ecn == WEIR_ECN_CE)
		return;
	weir_ip_mark(weir_frame_data(frame) + headers.l3_at);
	port->counters.ecn_marked_frames++;
}

struct rte_mbuf *weir_port_corrupt(struct weir_port *port, struct rte_mbuf *frame, uint64_t choice)
{
	struct weir_headers headers;
	uint32_t vni;
	/* No checksum covers a VNI, so a bit flipped there would move the frame to another tenant.
	 */
	const enum weir_frame_kind kind = weir_parse_innermost(
		weir_frame_data(frame), frame->data_len, weir_frame_bytes(frame), &headers, &vni);
	uint32_t from = vni != 0 ? headers.l3_at : WEIR_ETHER_BYTES, to = weir_frame_bytes(frame);

	if (kind >= WEIR_FRAME_IP || kind == WEIR_FRAME_TRIMMED) {
		from = kind == WEIR_FRAME_IP ? headers.l4_at : headers.payload_at;
		to = headers.end_at;
	}
	/* ARP is all header, and has no checksum: its receiver would keep a wrong MAC for good. */
	if (from >= to || headers.ether_type == WEIR_ETHER_ARP)
		return frame;

	struct rte_mbuf *whole = weir_pool_make_whole(port->attachment.whole_pool, frame);

	if (whole == NULL)
		return frame;
	weir_frame_data(whole)[from + choice / 8 % (to - from)] ^= 1U << choice % 8;
	port->counters.corrupted_frames++;
	return whole;
}
