/* SPDX-License-Identifier: BSD-3-Clause */
/* What the QoS tests share. */
#pragma once

#include "qualify/harness/test.h"

/* Enough for a port to be congested by partners that are several times slower, or faster. */
#define WEIR_QOS_MOST_PORTS 15

/*
 * One trial, from port 0 to port 1, that tells which of the `candidates` are in a priority. They
 * are DSCPs or PCPs, as a mask. A pause picks them out if the lab has the priority as lossless, and
 * otherwise a backlog of its own code point does. *members is 0 if the trial showed nothing.
 */
int weir_qos_find_members(struct weir_case *c, unsigned int priority, uint64_t candidates,
			  uint64_t *members);

/* How port 0 served two classes that each offered it a full load. */
struct weir_qos_contest {
	double share; /* of the first class, over all of the steady time */
	double error;
	double turn_bytes; /* of the wire, that the first class sent in a row; or NAN */
};

/* `frame_bytes` of 0 is the usual length. Skips the case if the other ports are too slow. */
int weir_qos_contest(struct weir_case *c, unsigned int first, unsigned int second,
		     uint32_t frame_bytes, struct weir_qos_contest *contest);

int weir_qos_test_map(struct weir_case *c);
int weir_qos_test_dwrr(struct weir_case *c);
int weir_qos_test_strict(struct weir_case *c);
