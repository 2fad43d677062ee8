/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads from a trial what the pauses did. */
#include "qualify/switch/pfc.h"

uint32_t weir_pfc_arrived_before(const struct weir_trial_stream *stream, uint64_t until_ps)
{
	uint32_t count = 0;

	while (count < stream->trace->arrival_count &&
	       stream->trace->arrivals[count].at_ps < until_ps)
		count++;
	return count;
}

uint32_t weir_pfc_arrived_unbroken(const struct weir_trial_stream *stream)
{
	uint32_t count = 0;

	while (count < stream->trace->arrival_count && stream->trace->arrivals[count].seq == count)
		count++;
	return count;
}

uint64_t weir_pfc_heard_ps(const struct weir_trial_port *port, unsigned int priority, bool xoff,
			   uint64_t from_ps)
{
	for (uint32_t i = 0; i < port->pause_count; i++) {
		const struct weir_pause_record *record = &port->pauses[i];
		struct weir_pfc pfc;

		weir_pfc_read(record->frame, record->bytes, &pfc);
		if (record->at_ps >= from_ps && (pfc.enabled >> priority & 1) != 0 &&
		    (pfc.quanta[priority] != 0) == xoff)
			return record->at_ps;
	}
	return WEIR_NEVER;
}

void weir_pfc_fail_unheld(struct weir_case *c)
{
	weir_case_fail(
		c, "the device does not hold its queue for a pause, so this cannot be measured");
}
