/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `exact`: rules that drop, mark, corrupt or delay chosen frames of a QP. */
#pragma once

#include "spec/lab.h"

#define WEIR_MAX_EXACT_RULES 256
#define WEIR_MAX_EXACT_QPS 1024
#define WEIR_MAX_EXACT_RANGE 65536
/* A frame's transmissions are counted up to here, and all later ones count as this one. */
#define WEIR_LAST_TRANSMISSION UINT8_MAX
/* How many frames the rules of one port can hold back at once. */
#define WEIR_EXACT_DELAYED_FRAMES 1024

enum weir_exact_action {
	WEIR_EXACT_DROP,
	WEIR_EXACT_MARK,
	WEIR_EXACT_CORRUPT,
	WEIR_EXACT_DELAY,
};

enum weir_exact_kind {
	WEIR_EXACT_DATA, /* of a SEND or a WRITE, or a READ response */
	WEIR_EXACT_REQUEST, /* for a READ or an atomic */
	WEIR_EXACT_ACK,
	WEIR_EXACT_NAK,
	WEIR_EXACT_CNP, /* no rule chooses these */
};

/* Inclusive at both ends. */
struct weir_exact_range {
	uint32_t first;
	uint32_t last;
};

/* QPs, frames and transmissions all count from 1. */
struct weir_exact_rule {
	char name[WEIR_NAME_BYTES];
	uint32_t port;
	uint32_t qp;
	enum weir_exact_kind kind;
	struct weir_exact_range frames;
	struct weir_exact_range transmissions;
	enum weir_exact_action action;
	uint64_t delay_ps;
};

/* Whether any rule at the port has this action. */
bool weir_exact_does(const struct weir_lab *lab, uint32_t port, enum weir_exact_action action);
uint64_t weir_exact_longest_delay_ps(const struct weir_lab *lab);
