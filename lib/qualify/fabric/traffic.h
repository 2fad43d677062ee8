/* SPDX-License-Identifier: BSD-3-Clause */
/* A trial in a fabric. Its ports are the hosts that its streams and storms name, in that order. */
#pragma once

#include "qualify/fabric/paths.h"
#include "qualify/harness/load.h"

struct weir_fabric_trial {
	struct weir_trial trial; /* first, so that a callback can find the rest from it */
	struct weir_tester_setup ports;
	uint32_t hosts[WEIR_TRIAL_PORTS];
	struct weir_case c; /* the test's case with those ports, only for running the trial */
};

void weir_fabric_trial_init(struct weir_fabric_trial *t, const struct weir_case *c);
/* The trial's port for a host's node. */
unsigned int weir_fabric_trial_port(struct weir_fabric_trial *t, uint32_t host);

/*
 * Adds a UDP stream between two hosts. Unlike RoCE's, its headers do not depend on what else is in
 * the trial, so a flow keeps its path. It then needs one of the two calls below.
 */
struct weir_trial_stream *weir_fabric_trial_add(struct weir_fabric_trial *t, uint32_t from,
						uint32_t to, struct weir_trial_stream stream);
/* The same along a path, with all its flows in turn unless the stream names its own. */
struct weir_trial_stream *weir_fabric_trial_add_path(struct weir_fabric_trial *t,
						     const struct weir_fabric_path *path,
						     struct weir_trial_stream stream);

/* Makes it so many of the shortest frames, one in each `gap_ps`. */
void weir_fabric_make_probes(const struct weir_fabric_trial *t, struct weir_trial_stream *stream,
			     uint64_t frames, uint64_t gap_ps);
/* Makes it last for `length_ps` at this rate, if nothing pauses it. Its frames are the longest. */
void weir_fabric_make_load(const struct weir_fabric_trial *t, struct weir_trial_stream *stream,
			   uint64_t rate_bps, uint64_t length_ps);

/* For a trial's `check_spoiled`, if the rates of its streams matter. */
const char *weir_fabric_fell_short(const struct weir_tester_setup *tester,
				   const struct weir_trial *trial);

/* The most by which one of a stream's frames took longer than another. */
uint64_t weir_stream_longest_wait_ps(const struct weir_trial_stream *stream);

/* The longest frame that goes from one host to another. */
uint32_t weir_fabric_frame_bytes(const struct weir_tester_setup *tester, uint32_t from,
				 uint32_t to);

static inline const char *weir_node_name(const struct weir_case *c, uint32_t node)
{
	return c->tester->lab->nodes[node].name;
}

static inline const char *weir_port_name(const struct weir_case *c, uint32_t port)
{
	return c->tester->fabric->port_names[port];
}

/* The priority for frames that no pause should hold; 0 if every class is lossless. */
static inline unsigned int weir_fabric_lossy_priority(const struct weir_case *c)
{
	return (unsigned int)MAX(weir_dut_lossy_priority(c->tester), 0);
}
