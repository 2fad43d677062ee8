/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab in virtual time that records what its hosts send, and loses or changes chosen frames. */
#pragma once

#include "support/unit.h"

#include "base/macros.h"
#include "base/rng.h"
#include "sim/sim.h"
#include "wire/parse.h"
#include "workload/workload.h"

/* Nine hosts on one lossless 100G switch, over links of 1 us. */
#define STAR \
	"format = 1; fabric = { topology = \"star\"; hosts = 9; };" \
	"classes = { roce = { priority = 3; dscp = 26; lossless = true; };" \
	"            cnp = { priority = 6; dscp = 48; strict = true; }; };"

/* The job j moves ten frames, with PSNs 100 to 109, from h1 to h0. */
#define TEN_FRAMES \
	"format = 1; transport = { pmtu = 1024; first_psn = 100; timeout = \"1ms\"; };" \
	"jobs = { j = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = 10240; }; };"

/* A frame that a host began to send. RoCE's fields are zero where the frame lacks them. */
struct sent {
	uint64_t time_ps;
	uint32_t host; /* N of hN */
	enum weir_frame_kind kind;
	struct weir_headers headers;
	uint64_t dst_mac;
	uint8_t opcode;
	uint8_t pad_bytes;
	uint8_t syndrome;
	bool ack_request;
	uint32_t qpn;
	uint32_t psn;
	uint32_t msn;
	uint32_t reth_bytes;
	bool lost;
};

/* Loses the first `times` frames that have this opcode and PSN. */
struct loss {
	uint8_t opcode;
	uint32_t psn;
	uint32_t times;
};

struct rig {
	struct weir_spec spec;
	struct weir_run_options options;
	struct weir_sim sim;
	struct weir_rng rng; /* for the test */
	/* The test may set these before the run. `meddle` returns false to lose the frame. */
	struct loss losses[4];
	bool (*meddle)(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame);
	uint64_t argument; /* for `meddle` */
	/* What happened. */
	struct sent *trace;
	size_t count;
	size_t capacity;
	struct weir_job_report report; /* of the first job */
	struct weir_traffic_counters counters; /* likewise */
};

/* The overrides end with NULL. */
struct rig *rig_create(uint64_t seed, const char *lab, const char *profile,
		       const char *const *overrides);
#define SEEDED_RIG(seed, lab, profile, ...) \
	rig_create((seed), (lab), (profile), (const char *const[]){__VA_ARGS__, NULL})
#define RIG(...) SEEDED_RIG(1, STAR, TEN_FRAMES, __VA_ARGS__)
void rig_destroy(struct rig *rig);

/* Stops the hosts at `until_ps` at the latest, drains the network, and audits it. */
void rig_run_until(struct rig *rig, uint64_t until_ps);
/* Runs to the end, and checks that the first job finished with each byte delivered once. */
void rig_deliver(struct rig *rig);

struct weir_port *rig_port(const struct rig *rig, const char *host);

/* The RoCE frame number `index`, from 0, that hN sent; NULL if it sent fewer. */
const struct sent *rig_roce(const struct rig *rig, uint32_t host, size_t index);
/* Checks the PSNs of all RoCE frames from hN, given as "100-104 102-109". */
void assert_psns(const struct rig *rig, uint32_t host, const char *expected);

/* The ICRC that a RoCE frame should have, from all of its bytes. */
uint32_t true_icrc(struct rte_mbuf *frame, const struct weir_headers *headers);
/* Where the mbuf holds the ICRC. */
uint8_t *icrc_of(struct rte_mbuf *frame, const struct weir_headers *headers);

/* "PATH=NUMBER", which lasts to the end of the block. */
#define SET(path, number) format_setting((char[64]){0}, (path), (number))
const char *format_setting(char text[64], const char *path, uint64_t number);
