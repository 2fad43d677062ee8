/* SPDX-License-Identifier: BSD-3-Clause */
/* What the steps of learning share. Private to this folder. */
#pragma once

#include "qualify/learn/learn.h"
#include "qualify/switch/ecn_fit.h"
#include "qualify/switch/pfc_fill.h"

/* The most ports that a step uses: a receiver, and the senders that fill it. */
#define WEIR_LEARN_PORTS (WEIR_FILL_MAX_SENDERS + 1)
/* Until the buffer is measured, searches end as if it were this large. */
#define WEIR_LEARN_MOST_BUFFER_BYTES (UINT64_C(1) << 30)

/* Every switch is taken to carry this much. It is enough for the shortest frame of a stream. */
#define WEIR_LEARN_LEAST_MTU_BYTES 68

/* A step, or a part of one, returns 0, an error, or this if it has failed or skipped its case. */
#define WEIR_LEARN_ENDED 1

struct weir_learner {
	/*
	 * The wiring, and what is known of the switch so far. The searches of qualify/switch size
	 * their traffic by it, as they do by a lab that describes the switch.
	 */
	struct weir_spec known;
	struct weir_switch_spec *sw; /* in `known` */
	uint64_t codes[WEIR_PRIORITIES]; /* a mask of each class's DSCPs or PCPs; 0 for no class */
	uint8_t ranks[WEIR_PRIORITIES]; /* how many classes each shuts out */
	bool by_pcp;
	uint8_t trimming; /* the mask of the priorities that trim */
	uint8_t trimmed; /* and of those that take their trimmed frames */

	struct weir_tester_setup *tester; /* with every port */
	struct weir_tester_setup bench; /* with the ports that are measured, which are most alike */
	uint32_t bench_hosts[WEIR_LEARN_PORTS];

	json_t *settings; /* of the learned lab */
	json_t *figures; /* by a setting's path: its bounds, and how it is known */
	json_t *gaps; /* a sentence for each step that did not finish */
	bool is_stuck;
	const char *path;
	char *text;
	struct weir_spec twin; /* loaded from `text` */
};

static inline struct weir_learner *weir_learner_of(const struct weir_case *c)
{
	return c->context;
}

/* The case's class, as it is known so far. */
static inline struct weir_class_spec *weir_learn_class(const struct weir_case *c)
{
	return &weir_learner_of(c)->known.lab.classes[c->priority];
}

/* The mask of the priorities that have a class. */
unsigned int weir_learn_priorities(const struct weir_learner *learner);
/* The switch's port at the far end of one of a tester's. */
struct weir_port_spec *weir_learn_dut_port(struct weir_learner *learner,
					   const struct weir_tester_setup *tester,
					   unsigned int port);
/* Makes these code points a class of the known lab, and takes them from any other. */
void weir_learn_assign(struct weir_learner *learner, unsigned int priority, uint64_t codes);

int weir_learn_mtu(struct weir_case *c);
int weir_learn_latency(struct weir_case *c);
int weir_learn_classes(struct weir_case *c);
int weir_learn_trimming(struct weir_case *c);
int weir_learn_scheduler(struct weir_case *c);
int weir_learn_watchdog(struct weir_case *c);
int weir_learn_buffer(struct weir_case *c);
int weir_learn_queueing(struct weir_case *c);
int weir_learn_ecn(struct weir_case *c);
int weir_learn_twin_incast(struct weir_case *c);
int weir_learn_twin_dcqcn(struct weir_case *c);
int weir_learn_twin_mixed(struct weir_case *c);

/* Sets `ranks`, and which classes are strict. */
int weir_learn_rank_classes(struct weir_case *c);
/* Gives the lossy classes their priorities and every class its name, and records the map. */
void weir_learn_name_classes(struct weir_case *c);

/* Sets `text` from the settings and their figures. */
void weir_learn_write_lab(struct weir_learner *learner);
