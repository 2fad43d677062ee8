/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/telemetry.h"

uint8_t *weir_telemetry_make_room(const struct weir_path *path, struct rte_mbuf *frame,
				  const struct weir_pool *pool, uint32_t bytes)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	uint8_t *data = weir_frame_data(frame), *udp = data + path->l4_at;
	const uint32_t icrc = weir_icrc_get(data + meta->icrc_at);
	const uint32_t frame_bytes = weir_frame_bytes(frame) + bytes;
	const uint32_t held_bytes = frame_bytes > pool->room_bytes ? pool->head_bytes : frame_bytes;

	WEIR_DEBUG_ASSERT(!weir_path_is_ipv4(path) && path->trailer_bytes == 0);
	WEIR_DEBUG_ASSERT(WEIR_FRAME_HEAD_BYTES + bytes + WEIR_FRAME_TAIL_BYTES <=
			  pool->head_bytes);
	weir_icrc_put(data + meta->icrc_at, 0);
	memmove(udp + bytes, udp, WEIR_FRAME_HEAD_BYTES - path->l4_at);
	WEIR_PUT(data + path->l3_at, ipv6, next_header, WEIR_IP_HOP_BY_HOP);
	WEIR_PUT(data + path->l3_at, ipv6, payload_length, (uint16_t)(frame_bytes - path->l4_at));
	meta->has_long_head = true;
	meta->elided_bytes = (uint16_t)(frame_bytes - held_bytes);
	meta->icrc_at = (uint16_t)(held_bytes - WEIR_ICRC_BYTES);
	weir_icrc_put(data + meta->icrc_at, icrc);
	weir_frame_set_held(frame, held_bytes);
	return udp;
}

bool weir_telemetry_find(const struct weir_packet *packet, uint16_t namespace_id,
			 struct weir_ioam_trace *trace)
{
	const struct weir_headers *headers = &packet->headers;
	const uint8_t *ip = packet->data + headers->l3_at;
	const uint32_t at =
		headers->ether_type == WEIR_ETHER_IPV6
			? weir_ioam_find(ip, headers->l4_at - headers->l3_at, namespace_id)
			: 0;

	return at != 0 && weir_ioam_open(ip + at, trace);
}

/* A switch from outside the lab may have written the record. */
static bool is_of_lab(const struct weir_lab *lab, const struct weir_ioam_record *record)
{
	return record->node < lab->node_count && record->transit_ns != WEIR_IOAM_UNKNOWN &&
	       lab->nodes[record->node].kind == WEIR_NODE_SWITCH &&
	       record->egress < lab->nodes[record->node].port_count;
}

void weir_hop_sums_add(struct weir_hop_sums *sum, const struct weir_hop_sums *more)
{
	sum->frames += more->frames;
	sum->transit_ns += more->transit_ns;
	sum->queue_bytes += more->queue_bytes;
	sum->longest_transit_ns = RTE_MAX(sum->longest_transit_ns, more->longest_transit_ns);
	sum->peak_queue_bytes = RTE_MAX(sum->peak_queue_bytes, more->peak_queue_bytes);
}

void weir_telemetry_count(struct weir_traffic *traffic, const struct weir_lab *lab,
			  const struct weir_packet *packet, const struct weir_ioam_trace *trace)
{
	if (traffic->hops == NULL || packet->headers.payload_bytes < WEIR_STAMP_BYTES)
		return;
	traffic->traces.frames++;
	traffic->traces.overflowed_frames += trace->has_overflowed;
	traffic->traces.latency_ps += weir_time_before(
		packet->arrival_ps, weir_get64(packet->data + packet->headers.payload_at));
	for (uint32_t hop = 0; hop < trace->count; hop++) {
		const struct weir_ioam_record record = weir_ioam_read(trace, hop);
		const struct weir_hop_sums frame = {
			.frames = 1,
			.transit_ns = record.transit_ns,
			.queue_bytes = record.queue_bytes,
			.longest_transit_ns = record.transit_ns,
			.peak_queue_bytes = record.queue_bytes,
		};

		if (is_of_lab(lab, &record))
			weir_hop_sums_add(
				&traffic->hops[lab->nodes[record.node].first_port + record.egress],
				&frame);
	}
}
