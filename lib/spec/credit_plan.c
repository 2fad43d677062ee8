/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/credit_plan.h"

#include <math.h>
#include <sys/param.h>

#include "spec/buffer_plan.h"
#include "spec/exact.h"
#include "wire/credit.h"

/* Ultra Ethernet's default size of a credit, and the most that it leaves unreported. */
#define HOST_CELL_BYTES 128
#define MAX_REPORT_BYTES 262144
/* A port reports each time that it has freed this fraction of its credit. */
#define REPORTS_PER_CREDIT 8

uint8_t weir_classes_credited(const struct weir_class_spec *classes)
{
	uint8_t mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		mask |= weir_class_has_credits(&classes[p]) << p;
	return mask;
}

uint8_t weir_port_credited(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[port].peer != WEIR_NO_PORT
		       ? weir_classes_credited(weir_port_classes(lab, port))
		       : 0;
}

uint8_t weir_lab_credited(const struct weir_lab *lab)
{
	uint8_t mask = 0;

	for (uint32_t port = 0; port < lab->port_count; port++)
		mask |= weir_port_credited(lab, port);
	return mask;
}

uint32_t weir_credit_cell_bytes(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	return node->kind == WEIR_NODE_SWITCH ? node->sw.buffer.cell_bytes : HOST_CELL_BYTES;
}

static uint32_t longest_frame_bytes(const struct weir_lab *lab, uint32_t port)
{
	return weir_port_max_frame_bytes(&lab->ports[lab->ports[port].peer]);
}

uint64_t weir_credit_frame_cells(const struct weir_lab *lab, uint32_t port)
{
	return WEIR_DIV_CEIL(longest_frame_bytes(lab, port), weir_credit_cell_bytes(lab, port));
}

static uint64_t wire_bytes(const struct weir_port_spec *port, uint32_t frame_bytes)
{
	return frame_bytes + weir_port_macsec_bytes(port) + WEIR_FRAME_OVERHEAD_BYTES;
}

/* What one end adds to a round trip. A host's NIC takes its time both ways. */
static uint64_t end_ps(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	const struct weir_node_spec *node = &lab->nodes[port->node];

	return port->delay_ps + port->impair.delay_ps + port->impair.jitter_ps +
	       node->latency_ps * (node->kind == WEIR_NODE_HOST ? 2 : 1);
}

/* From a frame's last bit out until its credit is back over an idle link, in byte times. */
static uint64_t return_bytes(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const uint32_t report_bytes = weir_credit_frame_bytes(weir_port_credited(lab, index));

	return weir_ps_to_bytes(end_ps(lab, port) + end_ps(lab, &lab->ports[port->peer]),
				port->speed_bps) +
	       (port->macsec.pfc == WEIR_MACSEC_PFC_CLEAR ? report_bytes + WEIR_FRAME_OVERHEAD_BYTES
							  : wire_bytes(port, report_bytes));
}

/* The same if the frame waits behind another to leave its switch, and so does the report. */
static uint64_t busy_return_bytes(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];

	return return_bytes(lab, index) + 2 * wire_bytes(port, weir_port_max_frame_bytes(port));
}

uint64_t weir_credit_round_trip_ps(const struct weir_lab *lab, uint32_t port)
{
	return weir_bytes_to_ps(return_bytes(lab, port), lab->ports[port].speed_bps);
}

static uint64_t most_report_cells(const struct weir_lab *lab, uint32_t port)
{
	return MAX_REPORT_BYTES / weir_credit_cell_bytes(lab, port);
}

uint64_t weir_credit_report_cells(const struct weir_lab *lab, uint32_t port, uint64_t credit_cells)
{
	/* What is freed and not reported must never be enough to stop the sender. */
	const uint64_t spare_cells = credit_cells - weir_credit_frame_cells(lab, port);

	return MIN(1 + spare_cells / REPORTS_PER_CREDIT, most_report_cells(lab, port));
}

/* The credit that leaves room for one more frame with so many cells on their way round. */
static uint64_t credit_for(const struct weir_lab *lab, uint32_t port, uint64_t flight_cells)
{
	const uint64_t unreported_cells = MIN(WEIR_DIV_CEIL(flight_cells, REPORTS_PER_CREDIT - 1),
					      most_report_cells(lab, port));

	return weir_credit_frame_cells(lab, port) + flight_cells + unreported_cells;
}

uint64_t weir_credit_needed_cells(const struct weir_lab *lab, uint32_t port)
{
	const uint64_t frames =
		WEIR_DIV_CEIL(busy_return_bytes(lab, port),
			      wire_bytes(&lab->ports[port], longest_frame_bytes(lab, port)));

	return credit_for(lab, port, frames * weir_credit_frame_cells(lab, port));
}

static uint64_t worst_cells(const struct weir_lab *lab, uint32_t port, uint64_t bytes)
{
	const struct weir_buffer_spec cells = {.cell_bytes = weir_credit_cell_bytes(lab, port)};

	return weir_worst_cells(&cells, bytes);
}

uint64_t weir_credit_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority)
{
	const struct weir_class_spec *class = &weir_port_classes(lab, port)[priority];

	if (!weir_class_has_credits(class) || lab->ports[port].peer == WEIR_NO_PORT)
		return 0;
	if (class->credit_bytes != WEIR_AUTO)
		return class->credit_bytes / weir_credit_cell_bytes(lab, port);

	/* Enough for line rate at any frame size. Short frames waste most of their cells. */
	return MAX(credit_for(lab, port, worst_cells(lab, port, busy_return_bytes(lab, port))),
		   weir_credit_needed_cells(lab, port));
}

double weir_credit_share(const struct weir_lab *lab, uint32_t port, unsigned int priority,
			 uint32_t frame_bytes)
{
	const uint64_t credit_cells = weir_credit_cells(lab, port, priority);
	const uint64_t cost = WEIR_DIV_CEIL(frame_bytes, weir_credit_cell_bytes(lab, port));
	const uint64_t window = 1 + (credit_cells - weir_credit_frame_cells(lab, port)) / cost;
	const uint64_t batch =
		WEIR_DIV_CEIL(weir_credit_report_cells(lab, port, credit_cells), cost);
	const uint64_t frame = wire_bytes(&lab->ports[port], frame_bytes);
	/* Frames beyond the whole batches are sent ahead, and shorten the next batch's wait. */
	const uint64_t ahead = window % batch;

	return fmin(1, (double)((window - ahead) * frame) /
			       (double)((batch - ahead) * frame + return_bytes(lab, port)));
}

uint64_t weir_credit_allowed_bps(const struct weir_lab *lab, uint32_t port, unsigned int priority)
{
	return (uint64_t)(weir_credit_share(lab, port, priority, longest_frame_bytes(lab, port)) *
			  (double)lab->ports[port].speed_bps);
}

uint64_t weir_credit_slack_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority)
{
	const struct weir_port_spec *spec = &lab->ports[port];
	const struct weir_impair_spec *impair = &spec->impair;

	if (impair->duplicate + impair->corrupt + impair->reorder == 0 &&
	    !weir_exact_does(lab, port, WEIR_EXACT_DELAY) &&
	    !weir_exact_does(lab, port, WEIR_EXACT_CORRUPT))
		return 0;

	/* The two ends' counts may differ until the next repair, or until late frames have come. */
	const uint64_t astray_ps = WEIR_CREDIT_REPAIR_PS + weir_impair_longest_ps(impair) +
				   weir_exact_longest_delay_ps(lab);

	return weir_credit_cells(lab, port, priority) +
	       worst_cells(lab, port, weir_ps_to_bytes(astray_ps, spec->speed_bps));
}
