/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ports that lose their links together: both ends of a link, and on through wires that pass it.
 */
#pragma once

#include "spec/lab.h"

struct weir_span {
	uint32_t port; /* WEIR_NO_PORT after the last */
	uint32_t first;
	bool across; /* the next step is across a wire, not along a link */
	bool turned; /* it has come to one end, and gone back to the first */
};

static inline uint32_t weir_span_across(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	if (node->kind != WEIR_NODE_SWITCH || !node->sw.pass.link)
		return WEIR_NO_PORT;
	return node->first_port + ((port - node->first_port) ^ 1);
}

static inline void weir_span_next(const struct weir_lab *lab, struct weir_span *span)
{
	uint32_t next =
		span->across ? weir_span_across(lab, span->port) : lab->ports[span->port].peer;

	if (next == WEIR_NO_PORT && !span->turned) {
		span->turned = span->across = true;
		next = weir_span_across(lab, span->first);
	}
	span->across = !span->across;
	span->port = next != span->first ? next : WEIR_NO_PORT;
}

/* It begins with `from` itself. */
#define WEIR_FOR_EACH_IN_SPAN(span, lab, from) \
	for (struct weir_span span = {.port = (from), .first = (from)}; \
	     (span).port != WEIR_NO_PORT; weir_span_next(lab, &(span)))

static inline bool weir_span_has(const struct weir_lab *lab, uint32_t from, uint32_t port)
{
	WEIR_FOR_EACH_IN_SPAN(span, lab, from) {
		if (span.port == port)
			return true;
	}
	return false;
}
