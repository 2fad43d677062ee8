/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/cable.h"

static uint64_t fastest_byte_time(const struct weir_lab *lab, const struct weir_node_spec *node)
{
	struct weir_pacer pacer;
	uint64_t speed_bps = WEIR_PACER_MIN_BPS;

	for (uint32_t i = 0; i < node->port_count; i++)
		speed_bps = RTE_MAX(speed_bps, lab->ports[node->first_port + i].speed_bps);
	weir_pacer_set_rate(&pacer, speed_bps);
	return pacer.byte_time;
}

struct weir_cable weir_cable_from(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_port_spec *spec = &lab->ports[port];
	const struct weir_node_spec *sender = &lab->nodes[spec->node];
	struct weir_cable cable = {.delay_ps = spec->delay_ps};

	if (sender->kind == WEIR_NODE_HOST)
		cable.delay_ps += sender->latency_ps;
	if (spec->peer == WEIR_NO_PORT)
		return cable;

	const struct weir_node_spec *receiver = &lab->nodes[lab->ports[spec->peer].node];

	if (receiver->kind == WEIR_NODE_SWITCH && receiver->sw.cut_through)
		cable.cut_through_byte_time = fastest_byte_time(lab, receiver);
	return cable;
}
