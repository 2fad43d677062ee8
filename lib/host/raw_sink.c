/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A raw stream's receiver. A signature is the receiver's QP number, scrambled so that no other host
 * takes it for one of its own. A host looks for one only where its streams' headers may end.
 */
#include "base/macros.h"
#include "base/rng.h"
#include "host/raw.h"
#include "host/steady.h"
#include "host/take.h"
#include "spec/trim.h"

/* The outer Ethernet, IPv4, UDP and VXLAN headers. IPv6 takes 20 bytes more. */
#define VXLAN_BYTES 50
#define VXLAN_IPV6_BYTES 70

struct sink {
	struct weir_flow_end end;
	struct weir_traffic *traffic;
	uint32_t header_bytes; /* as they are sent */
	uint32_t least_bytes; /* of the stream's frames, likewise */
	enum weir_latency latency;
	struct weir_pacer link; /* only for the time that a frame takes on it */
	uint64_t newest_stamp_ps;
	struct weir_stream_arrivals arrivals;
};

static uint32_t scrambler(const struct weir_host *host)
{
	return (uint32_t)weir_mix64(host->index + 1);
}

uint32_t weir_raw_signature(const struct weir_flow_end *sink)
{
	return sink->qpn ^ scrambler(sink->host);
}

/* On its way, a frame may gain or lose two VLAN tags, and a VXLAN encapsulation. */
static void attach(struct weir_flow_end *end)
{
	static const int tunnels[] = {0, VXLAN_BYTES, -VXLAN_BYTES, VXLAN_IPV6_BYTES,
				      -VXLAN_IPV6_BYTES};
	struct weir_raw_sinks *sinks = &end->host->raw_sinks;
	const int header_bytes = (int)WEIR_CONTAINER(end, struct sink, end)->header_bytes;

	for (size_t i = 0; i < WEIR_DIM(tunnels); i++) {
		for (int tags = -2; tags <= 2; tags++) {
			const int at = header_bytes + tunnels[i] + tags * WEIR_VLAN_BYTES;

			if (at >= WEIR_ETHER_BYTES)
				sinks->offsets[at / 64] |= UINT64_C(1) << at % 64;
		}
	}
	sinks->last_at = (uint32_t)header_bytes;
	sinks->count++;
	end->host->has_raw_sinks = true;
}

_Static_assert(WEIR_MAX_RAW_HEADER_BYTES + VXLAN_IPV6_BYTES + 2 * WEIR_VLAN_BYTES <
		       8 * sizeof(((struct weir_raw_sinks *)NULL)->offsets),
	       "every offset has a bit");

static void detach(struct weir_flow_end *end)
{
	end->host->has_raw_sinks = --end->host->raw_sinks.count > 0;
	if (!end->host->has_raw_sinks)
		end->host->raw_sinks = (struct weir_raw_sinks){0};
}

static const struct weir_flow_end_ops ops = {.attach = attach, .detach = detach};

static uint32_t least_frame_bytes(const struct weir_stream_spec *spec)
{
	const struct weir_frame_sizes *sizes = spec->sizes;

	if (sizes == NULL)
		return spec->frame_bytes;

	uint32_t bytes = sizes->count > 0 ? UINT32_MAX : sizes->min_bytes;

	for (uint32_t i = 0; i < sizes->count; i++)
		bytes = RTE_MIN(bytes, (uint32_t)sizes->bytes[i]);
	return bytes;
}

struct weir_flow_end *weir_raw_sink_create(struct weir_host *host,
					   const struct weir_stream_spec *spec,
					   struct weir_traffic *traffic,
					   struct weir_stream_arrivals **arrivals)
{
	struct sink *sink = weir_host_add_flow_end(host, &ops, sizeof(*sink));

	if (sink == NULL)
		return NULL;
	sink->traffic = traffic;
	sink->header_bytes = spec->headers->bytes;
	sink->least_bytes = least_frame_bytes(spec);
	sink->latency = spec->latency;
	weir_pacer_set_rate(&sink->link,
			    host->port.attachment.link_bps ?: host->port.spec->speed_bps);
	*arrivals = &sink->arrivals;
	return &sink->end;
}

static inline struct sink *signed_at(const struct weir_host *host, const struct rte_mbuf *frame,
				     uint32_t at)
{
	if (at + WEIR_SIGNATURE_BYTES > frame->data_len)
		return NULL;

	struct weir_flow_end *end =
		weir_host_flow_end(host, weir_get32(weir_frame_data(frame) + at) ^ scrambler(host));

	return end != NULL && end->ops == &ops ? WEIR_CONTAINER(end, struct sink, end) : NULL;
}

/* If it finds one, raw_sinks.last_at says where the signature is. */
static struct sink *find_sink(struct weir_host *host, const struct rte_mbuf *frame)
{
	struct weir_raw_sinks *sinks = &host->raw_sinks;
	struct sink *sink = signed_at(host, frame, sinks->last_at);

	for (uint32_t word = 0; sink == NULL && word < WEIR_DIM(sinks->offsets); word++) {
		for (uint64_t rest = sinks->offsets[word]; sink == NULL && rest != 0;
		     rest &= rest - 1) {
			const uint32_t at = 64 * word + (uint32_t)__builtin_ctzll(rest);

			sink = signed_at(host, frame, at);
			sinks->last_at = sink != NULL ? at : sinks->last_at;
		}
	}
	return sink;
}

/* Whether the frame names one of the host's queue pairs, or of its RoCE or UDP streams. */
static bool is_for_another_end(const struct weir_host *host, enum weir_frame_kind kind,
			       const struct weir_packet *packet)
{
	const struct weir_headers *headers = &packet->headers;
	const struct weir_flow_end *end = NULL;

	if (kind == WEIR_FRAME_ROCE)
		end = weir_host_flow_end(host, weir_bth_qpn(packet->data + headers->bth_at));
	else if (kind == WEIR_FRAME_UDP && weir_stream_is_udp(packet->data, headers))
		end = weir_host_flow_end(host, weir_stream_udp_qpn(packet->data, headers));
	return end != NULL && end->receive != NULL;
}

static bool take(struct weir_host *host, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct sink *sink = find_sink(host, frame);
	const uint32_t bytes = weir_frame_bytes(frame);

	if (sink == NULL || bytes > weir_port_max_frame_bytes(host->port.spec))
		return false;

	const uint32_t payload_bytes = bytes - host->raw_sinks.last_at;
	const uint32_t stamp_at = host->raw_sinks.last_at + WEIR_SIGNATURE_BYTES;
	struct weir_traffic *traffic = sink->traffic;
	struct weir_packet packet = {
		.data = weir_frame_data(frame),
		.arrival_ps = weir_port_arrival_ps(&host->port, frame, now_ps),
	};
	/* A frame that was too short for a stamp may have been padded since, with zeros. */
	const bool has_stamp = stamp_at + WEIR_STAMP_BYTES <= frame->data_len &&
			       weir_get64(packet.data + stamp_at) != 0;
	const enum weir_frame_kind kind =
		weir_parse(packet.data, frame->data_len, bytes, &packet.headers);

	/* At line rate, some other frame's time stamp looks like a signature every few minutes. */
	if (unlikely(host->raw_sinks.last_at != sink->header_bytes) &&
	    is_for_another_end(host, kind, &packet))
		return false;
	if (unlikely(weir_dscps_have(host->trimmed_dscps, packet.headers.traffic_class)) &&
	    (kind == WEIR_FRAME_TRIMMED ||
	     sink->header_bytes + payload_bytes < sink->least_bytes)) {
		weir_port_drop_rx(&host->port, frame, WEIR_DROP_trimmed);
		return true;
	}
	if (kind < WEIR_FRAME_IP)
		packet.headers.traffic_class = 0;
	packet.headers.payload_at = (uint16_t)stamp_at;
	packet.headers.payload_bytes = (uint16_t)payload_bytes;
	packet.headers.end_at = (uint16_t)bytes;
	weir_host_count_steady(host, traffic, &packet);
	if (sink->latency != WEIR_LATENCY_FILO)
		packet.arrival_ps = weir_time_before(
			packet.arrival_ps,
			sink->latency *
				weir_pacer_serialization_ps(&sink->link, weir_wire_bytes(bytes)));
	weir_traffic_count_data(traffic, &packet, has_stamp ? &sink->newest_stamp_ps : NULL,
				now_ps);
	traffic->counters.rx_frames++;
	traffic->counters.delivered_bytes += payload_bytes;
	sink->arrivals.delivered_bytes += payload_bytes;
	sink->arrivals.frame_bytes += bytes;
	host->port.counters.rx_frames++;
	host->port.counters.rx_bytes += bytes;
	weir_pool_put(host->node.pool, frame);
	return true;
}

unsigned int weir_raw_take(struct weir_host *host, struct rte_mbuf **frames, unsigned int count,
			   uint64_t now_ps)
{
	return weir_host_take_each(host, frames, count, take, now_ps);
}
