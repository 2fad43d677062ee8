/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/telemetry.h"

#include "switch/state.h"
#include "wire/inner.h"
#include "wire/ioam.h"

#define LONGEST_TRANSIT_NS (UINT64_C(1) << 31)

/* A port's state just before a frame leaves it. */
struct departure {
	uint64_t time_ps;
	uint64_t wire_bytes;
};

void weir_telemetry_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		       uint64_t now_ps)
{
	for (unsigned int i = 0; i < count; i++)
		weir_frame_meta(frames[i])->arrival_ps =
			weir_port_arrival_ps(port, frames[i], now_ps);
	weir_switch_rx(port, frames, count, now_ps);
}

/* Its time is the pacer's, which is smooth even where a live worker sends in bursts. */
static struct departure next_departure(const struct weir_port *port)
{
	const uint32_t overhead_bytes =
		WEIR_FRAME_OVERHEAD_BYTES + weir_port_macsec_bytes(port->spec);

	return (struct departure){port->pacer.free_ps,
				  port->counters.tx_bytes +
					  port->counters.tx_frames * overhead_bytes};
}

/* The rest of a host's ordinary frame must stay zeros: see weir_pool_get_whole(). */
static bool may_be_written(const struct weir_port *port, struct rte_mbuf *frame)
{
	return weir_frame_meta(frame)->has_long_head ||
	       weir_frame_bytes(frame) <= WEIR_FRAME_HEAD_BYTES ||
	       weir_pool_is_whole(port->attachment.whole_pool, frame);
}

static uint32_t trace_at(struct rte_mbuf *frame, const struct weir_headers *headers,
			 uint16_t namespace_id)
{
	if (headers->ether_type != WEIR_ETHER_IPV6)
		return 0;
	return weir_ioam_find(weir_frame_data(frame) + headers->l3_at,
			      RTE_MIN(headers->end_at, frame->data_len) - headers->l3_at,
			      namespace_id);
}

/*
 * Returns where a frame's trace is, counting from the IP header that `headers` then describes, or
 * 0. It looks within a VXLAN tunnel too, unless a UDP checksum covers what is in that.
 */
static uint32_t find_trace(struct rte_mbuf *frame, uint16_t namespace_id,
			   struct weir_headers *headers)
{
	const uint8_t *data = weir_frame_data(frame);
	const enum weir_frame_kind kind =
		weir_parse(data, frame->data_len, weir_frame_bytes(frame), headers);
	const uint32_t at = kind >= WEIR_FRAME_IP ? trace_at(frame, headers, namespace_id) : 0;
	uint32_t vni;

	if (at != 0 || kind != WEIR_FRAME_UDP ||
	    WEIR_GET(data + headers->l4_at, udp, checksum) != 0)
		return at;
	weir_parse_inner(data, frame->data_len, kind, headers, &vni);
	return trace_at(frame, headers, namespace_id);
}

static void write_record(struct weir_switch_port *out, struct rte_mbuf *frame,
			 struct departure departure, uint64_t now_ps)
{
	const struct weir_switch *sw = weir_switch_worker_of(out->port.node)->sw;
	const struct weir_node_spec *node = &sw->lab->nodes[sw->node];
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	struct weir_headers headers;
	const uint32_t at = find_trace(frame, node->telemetry.namespace_id, &headers);

	if (at == 0 || !may_be_written(&out->port, frame))
		return;

	uint8_t *ip = weir_frame_data(frame) + headers.l3_at;
	/* The frame had passed the switch's `latency` before it was given its arrival_ps. */
	const uint64_t transit_ps = node->latency_ps + weir_time_before(now_ps, meta->arrival_ps);
	const uint64_t queue_bytes =
		(uint64_t)out->queues[meta->priority].cells * sw->spec->buffer.cell_bytes;
	const struct weir_ioam_record record = {
		.node = sw->node,
		.hop_limit = WEIR_GET(ip, ipv6, hop_limit),
		.ingress = meta->ingress,
		.egress = out->index,
		.seconds = (uint32_t)(departure.time_ps / WEIR_S),
		.nanoseconds = (uint32_t)(departure.time_ps % WEIR_S / WEIR_NS),
		.transit_ns =
			(uint32_t)RTE_MIN((transit_ps + WEIR_NS / 2) / WEIR_NS, LONGEST_TRANSIT_NS),
		.queue_bytes = (uint32_t)RTE_MIN(queue_bytes, (uint64_t)WEIR_IOAM_UNKNOWN - 1),
		.speed_kbps = (uint32_t)(out->port.speed_bps / 1000),
		.tx_bytes = (uint32_t)departure.wire_bytes,
	};

	if (weir_ioam_add(ip + at, &record))
		out->port.counters.telemetry_frames++;
	else
		out->port.counters.telemetry_overflows++;
}

/* One frame at a time, so that each finds the queue as it left it. */
unsigned int weir_telemetry_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			       uint64_t now_ps)
{
	unsigned int count = 0;

	for (; count < max && weir_port_begin_tx(port, now_ps); count++) {
		const struct departure departure = next_departure(port);

		if (weir_switch_tx(port, frames + count, 1, now_ps) == 0)
			break;
		write_record(weir_switch_port_of(port), frames[count], departure, now_ps);
	}
	return count;
}
