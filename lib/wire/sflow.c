/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/sflow.h"

#include "base/macros.h"
#include "wire/bytes.h"

#define VERSION 5
#define ADDRESS_IPV4 1
#define ADDRESS_IPV6 2
#define FLOW_SAMPLE 1
#define COUNTER_SAMPLE 2
#define SAMPLED_HEADER 1
#define INTERFACE_COUNTERS 1
#define PORT_NAME 1005
#define PROTOCOL_ETHERNET 1
#define IF_TYPE_ETHERNET 6
#define FULL_DUPLEX 1
#define ADMIN_UP 1
#define OPER_UP 2
#define UNKNOWN_INTERFACE 0
#define UNKNOWN_COUNT UINT32_MAX
#define NOT_PROMISCUOUS 0

/* Writes XDR words. Past the datagram's end it only counts, so that overflow is checked once. */
struct writer {
	uint8_t *data;
	uint32_t at;
};

static void put(struct writer *w, uint32_t word)
{
	if (w->at <= WEIR_SFLOW_DATAGRAM_BYTES - 4)
		weir_put32(w->data + w->at, word);
	w->at += 4;
}

static void put_long(struct writer *w, uint64_t value)
{
	put(w, (uint32_t)(value >> 32));
	put(w, (uint32_t)value);
}

static void put_padded(struct writer *w, const void *data, uint32_t bytes)
{
	const uint32_t padded_bytes = WEIR_DIV_CEIL(bytes, 4) * 4;

	if ((uint64_t)w->at + padded_bytes <= WEIR_SFLOW_DATAGRAM_BYTES) {
		memcpy(w->data + w->at, data, bytes);
		memset(w->data + w->at + bytes, 0, padded_bytes - bytes);
	}
	w->at += padded_bytes;
}

/* Begins a sample or a record. Returns where its body begins, for end_block(). */
static uint32_t begin_block(struct writer *w, uint32_t format)
{
	put(w, format);
	put(w, 0);
	return w->at;
}

static void end_block(const struct writer *w, uint32_t body_at)
{
	put(&(struct writer){w->data, body_at - 4}, w->at - body_at);
}

static uint32_t begin_sample(struct writer *w, uint32_t format, struct weir_sflow_source source)
{
	const uint32_t body_at = begin_block(w, format);

	put(w, source.sequence);
	put(w, source.if_index); /* the top byte is 0 for an ifIndex */
	return body_at;
}

static bool end_sample(struct weir_sflow_datagram *datagram, const struct writer *w,
		       uint32_t body_at)
{
	if (w->at > WEIR_SFLOW_DATAGRAM_BYTES)
		return false;
	end_block(w, body_at);
	datagram->bytes = w->at;
	datagram->samples++;
	return true;
}

void weir_sflow_begin(struct weir_sflow_datagram *datagram, const struct weir_ip *agent,
		      uint32_t sub_agent)
{
	struct writer w = {datagram->data, 0};

	put(&w, VERSION);
	put(&w, agent->version == 4 ? ADDRESS_IPV4 : ADDRESS_IPV6);
	put_padded(&w, agent->bytes, weir_ip_bytes(agent));
	put(&w, sub_agent);
	datagram->sequence_at = w.at;
	datagram->bytes = w.at + 3 * sizeof(uint32_t);
	datagram->samples = 0;
}

void weir_sflow_end(struct weir_sflow_datagram *datagram, uint32_t sequence, uint32_t uptime_ms)
{
	struct writer w = {datagram->data, datagram->sequence_at};

	put(&w, sequence);
	put(&w, uptime_ms);
	put(&w, datagram->samples);
}

bool weir_sflow_add_frame(struct weir_sflow_datagram *datagram, struct weir_sflow_source source,
			  const struct weir_sflow_frame *frame, const uint8_t *data)
{
	struct writer w = {datagram->data, datagram->bytes};
	const uint32_t sample_at = begin_sample(&w, FLOW_SAMPLE, source);

	put(&w, frame->one_in);
	put(&w, frame->pool_frames);
	put(&w, frame->drops);
	put(&w, frame->sent ? UNKNOWN_INTERFACE : source.if_index);
	put(&w, frame->sent ? source.if_index : UNKNOWN_INTERFACE);
	put(&w, 1); /* record */

	const uint32_t record_at = begin_block(&w, SAMPLED_HEADER);

	put(&w, PROTOCOL_ETHERNET);
	put(&w, frame->bytes + WEIR_FCS_BYTES);
	put(&w, WEIR_FCS_BYTES); /* stripped */
	put(&w, frame->held_bytes);
	put_padded(&w, data, frame->held_bytes);
	end_block(&w, record_at);
	return end_sample(datagram, &w, sample_at);
}

static void put_traffic(struct writer *w, const struct weir_sflow_traffic *traffic)
{
	put_long(w, traffic->octets);
	put(w, traffic->unicast);
	put(w, traffic->multicast);
	put(w, traffic->broadcast);
	put(w, traffic->discards);
	put(w, traffic->errors);
}

bool weir_sflow_add_interface(struct weir_sflow_datagram *datagram, struct weir_sflow_source source,
			      const struct weir_sflow_interface *interface, const char *name)
{
	struct writer w = {datagram->data, datagram->bytes};
	const uint32_t sample_at = begin_sample(&w, COUNTER_SAMPLE, source);
	const uint32_t name_bytes = (uint32_t)strlen(name);

	put(&w, 2); /* records */

	uint32_t record_at = begin_block(&w, INTERFACE_COUNTERS);

	put(&w, source.if_index);
	put(&w, IF_TYPE_ETHERNET);
	put_long(&w, interface->speed_bps);
	put(&w, FULL_DUPLEX);
	put(&w, ADMIN_UP | (interface->up ? OPER_UP : 0));
	put_traffic(&w, &interface->in);
	put(&w, UNKNOWN_COUNT); /* ifInUnknownProtos */
	put_traffic(&w, &interface->out);
	put(&w, NOT_PROMISCUOUS);
	end_block(&w, record_at);

	record_at = begin_block(&w, PORT_NAME);
	put(&w, name_bytes);
	put_padded(&w, name, name_bytes);
	end_block(&w, record_at);
	return end_sample(datagram, &w, sample_at);
}
