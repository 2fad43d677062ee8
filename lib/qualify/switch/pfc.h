/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests of the pfc group, and the helpers that they share with the watchdog and ECN tests. */
#pragma once

#include "qualify/harness/stall.h"

/* Port 0 sends, and port 1 receives and pauses. Either may be the one under test. */
#define WEIR_PFC_SENDER 0
#define WEIR_PFC_RECEIVER 1

/*
 * For a table of tests: the paused port is under test, and cases of `ports` ports run in parallel.
 */
#define WEIR_PFC_OF_RECEIVER(ports) \
	.coverage = WEIR_COVERS_PORTS_AT_ONCE, .most_ports = (ports), .role = WEIR_PFC_RECEIVER

int weir_pfc_lossless_stops(struct weir_case *c);
int weir_pfc_lossy_flows(struct weir_case *c);
int weir_pfc_others_flow(struct weir_case *c);
int weir_pfc_link_pause(struct weir_case *c);
int weir_pfc_empty_vector(struct weir_case *c);
int weir_pfc_zero_source(struct weir_case *c);
int weir_pfc_not_forwarded(struct weir_case *c);
int weir_pfc_frames(struct weir_case *c);
int weir_pfc_quanta(struct weir_case *c);
int weir_pfc_thresholds(struct weir_case *c);
int weir_pfc_headroom(struct weir_case *c);

/* How many of a traced stream's frames arrived before then. */
uint32_t weir_pfc_arrived_before(const struct weir_trial_stream *stream, uint64_t until_ps);
/* How many arrived before the first that was lost. */
uint32_t weir_pfc_arrived_unbroken(const struct weir_trial_stream *stream);

/* When a port first got an XOFF, or an XON, for a priority since `from_ps`; or WEIR_NEVER. */
uint64_t weir_pfc_heard_ps(const struct weir_trial_port *port, unsigned int priority, bool xoff,
			   uint64_t from_ps);

/* Fails the test because frames passed a pause. */
void weir_pfc_fail_unheld(struct weir_case *c);
