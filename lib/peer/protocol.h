/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a generator and an agent say to each other over TCP. A message is a type (8 bits), the
 * length of its body (16 bits), and the fields that protocol.c lists for that type. Numbers are
 * big-endian, and text is printable ASCII after its length (8 bits).
 */
#pragma once

#include <stddef.h>

#include "spec/peer.h"
#include "wire/address.h"
#include "wire/payload.h"

#define WEIR_PEER_MAGIC UINT64_C(0x7765697270656572) /* "weirpeer" */
#define WEIR_PEER_VERSION 1
#define WEIR_PEER_HEADER_BYTES 3
#define WEIR_PEER_MAX_BYTES 320 /* of a message */
#define WEIR_PEER_SECRET_BYTES 32
#define WEIR_PEER_TEXT_BYTES 256
#define WEIR_PEER_MAX_QPS 65536
#define WEIR_PEER_MAX_DEPTH 256
#define WEIR_PEER_MAX_PLACES 16384
#define WEIR_PEER_MAX_REGION_BYTES (UINT32_C(1) << 30)
#define WEIR_PEER_MAX_COUNTERS 1024

/*
 * Each says who sends it, where that is not plain. The first three are the same in every version.
 */
enum weir_peer_type {
	WEIR_PEER_HELLO = 1, /* agent: a challenge */
	WEIR_PEER_PROOF, /* generator: the answer, and a challenge of its own */
	WEIR_PEER_ERROR, /* agent: why it is about to hang up */
	WEIR_PEER_WELCOME, /* agent: its answer, and its limits */
	WEIR_PEER_BEAT, /* either: a keepalive, when it has had nothing else to send */
	WEIR_PEER_OPEN, /* answered by a COUNTER of 0 for each that the NIC has, and OPENED */
	WEIR_PEER_OPENED,
	WEIR_PEER_CREATE, /* queue pairs are numbered from 0, in the order of these */
	WEIR_PEER_CREATED,
	WEIR_PEER_CONNECT,
	WEIR_PEER_CONNECTED,
	WEIR_PEER_POST, /* not answered */
	WEIR_PEER_COMPLETED, /* agent */
	WEIR_PEER_FAILED, /* agent: a queue pair has failed, and the others go on */
	WEIR_PEER_STOP, /* no queue pair is to send any more; not answered */
	WEIR_PEER_CHECK, /* not answered */
	WEIR_PEER_FINISH, /* answered by a CHECKED for each QP, the COUNTERs, and FINISHED */
	WEIR_PEER_CHECKED,
	WEIR_PEER_COUNTER,
	WEIR_PEER_FINISHED,
	WEIR_PEER_TYPES,
};

struct weir_peer_limits {
	uint64_t memory_bytes;
	uint32_t qps;
};

struct weir_peer_greeting {
	uint64_t magic;
	uint16_t version;
	uint8_t nonce[WEIR_PEER_SECRET_BYTES];
	uint8_t proof[WEIR_PEER_SECRET_BYTES];
	struct weir_peer_limits limits;
};

struct weir_peer_open {
	uint32_t timeout_ms;
	uint32_t longest_sent_bytes; /* the longest message that will leave the NIC's memory */
	uint32_t gid_index; /* or WEIR_ANY_GID */
	struct weir_ip ip;
	char device[WEIR_RDMA_NAME_BYTES]; /* or empty */
};

struct weir_peer_nic {
	uint32_t gid_index;
	uint32_t pmtu_bytes;
	uint32_t max_message_bytes;
	uint8_t max_reads; /* that a queue pair can serve at once */
	uint8_t port;
	char device[WEIR_RDMA_NAME_BYTES];
	char firmware[WEIR_RDMA_NAME_BYTES];
};

struct weir_peer_create {
	uint8_t verb; /* an enum weir_verb */
	uint8_t immediate;
	uint8_t receives; /* data comes to this end, which has `places` for it */
	uint32_t depth;
	uint32_t places; /* a power of two, or one for each message */
	uint32_t longest_bytes;
	uint64_t messages;
};

/* In CREATED this is the agent's own queue pair, and in CONNECT the remote one. */
struct weir_peer_identity {
	uint32_t qpn;
	struct weir_region region;
};

struct weir_peer_connect {
	struct weir_peer_identity other;
	struct weir_ip ip;
	uint32_t send_psn;
	uint32_t receive_psn;
	uint32_t pmtu_bytes;
	uint8_t traffic_class;
	uint8_t priority;
	uint8_t timeout; /* 4.096 us times two to this power */
	uint8_t retries;
	uint8_t max_reads; /* that the other end can serve */
};

/* Messages of one length. POST has no `first`, and only CHECK has `stamped`. */
struct weir_peer_run {
	uint64_t first;
	uint32_t count;
	uint32_t bytes;
	uint8_t stamped; /* they came from weir, and not from another NIC */
};

struct weir_peer_checked {
	uint64_t bytes;
	uint64_t errors; /* frames' worth of wrong data, and wrong immediates */
	uint64_t receives; /* completions of SENDs, and of WRITEs with an immediate */
};

struct weir_peer_counter {
	int64_t change;
	char name[WEIR_RDMA_NAME_BYTES]; /* letters, digits and underscores */
};

struct weir_peer_message {
	enum weir_peer_type type;
	uint32_t qp; /* of those that concern one */
	union {
		char text[WEIR_PEER_TEXT_BYTES]; /* ERROR and FAILED */
		struct weir_peer_greeting greeting;
		struct weir_peer_open open;
		struct weir_peer_nic nic; /* OPENED */
		struct weir_peer_create create;
		struct weir_peer_identity created;
		struct weir_peer_connect connect;
		struct weir_peer_run run; /* POST and CHECK */
		uint64_t completed; /* messages, in all */
		struct weir_peer_checked checked;
		struct weir_peer_counter counter;
	};
};

/*
 * Reads the first message in `data`, and checks each field against its limits. Returns its length,
 * 0 if it is not all there yet, or -EPROTO.
 */
int weir_peer_parse(const uint8_t *data, size_t bytes, struct weir_peer_message *message);

/* Encodes a message, and returns its length. Unprintable characters in text become '?'. */
size_t weir_peer_write(uint8_t data[WEIR_PEER_MAX_BYTES], const struct weir_peer_message *message);

bool weir_peer_is_counter_name(const char *name);
