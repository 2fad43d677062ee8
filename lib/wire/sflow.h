/* SPDX-License-Identifier: BSD-3-Clause */
/* sFlow version 5 datagrams (sflow.org/sflow_version_5.txt), in their compact forms. */
#pragma once

#include "wire/address.h"

#define WEIR_SFLOW_DATAGRAM_BYTES 1400

struct weir_sflow_datagram {
	uint32_t bytes; /* 0 before weir_sflow_begin() */
	uint32_t samples;
	uint32_t sequence_at; /* where the header goes on with what weir_sflow_end() fills in */
	uint8_t data[WEIR_SFLOW_DATAGRAM_BYTES];
};

/* The interface that a sample is from, and the sample's sequence number among its kind there. */
struct weir_sflow_source {
	uint32_t if_index; /* from 1, and below 2^24 */
	uint32_t sequence;
};

struct weir_sflow_frame {
	uint32_t one_in;
	uint32_t pool_frames; /* the sample pool: frames that could have been sampled so far */
	uint32_t drops; /* samples lost so far because the ring was full */
	uint32_t bytes; /* without the FCS */
	uint32_t held_bytes;
	bool sent; /* sampled on egress, not on ingress */
};

/* One direction of an interface, as IF-MIB counts it. */
struct weir_sflow_traffic {
	uint64_t octets;
	uint32_t unicast;
	uint32_t multicast;
	uint32_t broadcast;
	uint32_t discards;
	uint32_t errors;
};

struct weir_sflow_interface {
	uint64_t speed_bps;
	struct weir_sflow_traffic in;
	struct weir_sflow_traffic out;
	bool up;
};

void weir_sflow_begin(struct weir_sflow_datagram *datagram, const struct weir_ip *agent,
		      uint32_t sub_agent);
/* These two return false, having done nothing, if there is no room. */
bool weir_sflow_add_frame(struct weir_sflow_datagram *datagram, struct weir_sflow_source source,
			  const struct weir_sflow_frame *frame, const uint8_t *data);
bool weir_sflow_add_interface(struct weir_sflow_datagram *datagram, struct weir_sflow_source source,
			      const struct weir_sflow_interface *interface, const char *name);
void weir_sflow_end(struct weir_sflow_datagram *datagram, uint32_t sequence, uint32_t uptime_ms);
