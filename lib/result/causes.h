/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files that work out a result's `causes` share. */
#pragma once

#include "result/collector.h"
#include "result/value.h"
#include "spec/credit_plan.h"

struct weir_diagnosis {
	const struct weir_observed *observed;
	const struct weir_lab *lab;
	const struct weir_port_stats *ports; /* by index in the lab */
	json_t *result;
	json_t *causes;
};

/* Begins a cause. The next two functions add to the latest one. */
void weir_cause_begin(const struct weir_diagnosis *d, const char *kind);
void weir_cause_say(const struct weir_diagnosis *d, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Lists a port among the cause's `ports`, and returns its name, which lasts as long. */
const char *weir_cause_port(const struct weir_diagnosis *d, uint32_t port);

/* What holds the lab's senders back, as the subject of a sentence. */
static inline const char *weir_cause_flow_control(const struct weir_diagnosis *d)
{
	return weir_lab_credited(d->lab) != 0 ? "flow control" : "PFC";
}

/* These texts last until the end of the block. */
#define WEIR_TIME_TEXT(ps) weir_format_time(weir_seconds(ps), (char[WEIR_QUANTITY_BYTES]){0})
#define WEIR_SIZE_TEXT(bytes) \
	weir_format_decimal_size((double)(bytes), (char[WEIR_QUANTITY_BYTES]){0})

static inline const struct weir_node_spec *weir_node_of_port(const struct weir_lab *lab,
							     uint32_t port)
{
	return &lab->nodes[lab->ports[port].node];
}

/* The node at the other end of a port's link, if it is of that kind. Otherwise NULL. */
static inline const struct weir_node_spec *weir_node_beyond(const struct weir_lab *lab,
							    uint32_t port, enum weir_node_kind kind)
{
	const uint32_t peer = lab->ports[port].peer;

	return peer != WEIR_NO_PORT && weir_node_of_port(lab, peer)->kind == kind
		       ? weir_node_of_port(lab, peer)
		       : NULL;
}

/* causes_loss.c. These two return whether they gave a cause. */
bool weir_diagnose_deadlock(const struct weir_diagnosis *d);
bool weir_diagnose_trimming(const struct weir_diagnosis *d);
/* Returns how many frames the events that it names have lost. */
uint64_t weir_diagnose_events(const struct weir_diagnosis *d);
/* With `skips_trimmed`, it leaves out the frames that were dropped for having been trimmed. */
void weir_diagnose_drops(const struct weir_diagnosis *d, bool skips_trimmed);

/* causes_pauses.c. `explained` is a port whose congestion has a cause already, or WEIR_NO_PORT. */
void weir_diagnose_pauses(const struct weir_diagnosis *d, uint32_t explained);
