/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/credits.h"

#include "base/macros.h"
#include "spec/credit_plan.h"
#include "spec/direct.h"

static json_t *describe_class(const struct weir_lab *lab, uint32_t port, unsigned int priority)
{
	const json_int_t cell_bytes = weir_credit_cell_bytes(lab, port);
	const json_int_t cells = (json_int_t)weir_credit_cells(lab, port, priority);

	return json_pack(
		"{s:I, s:I, s:I, s:I, s:I, s:I}", "credit_bytes", cells * cell_bytes, "cell_bytes",
		cell_bytes, "report_bytes",
		(json_int_t)weir_credit_report_cells(lab, port, cells) * cell_bytes, "needed_bytes",
		(json_int_t)weir_credit_needed_cells(lab, port) * cell_bytes, "allowed_bps",
		(json_int_t)weir_credit_allowed_bps(lab, port, priority), "short_frames_bps",
		(json_int_t)(weir_credit_share(lab, port, priority, WEIR_MIN_FRAME_BYTES) *
			     (double)lab->ports[port].speed_bps));
}

void weir_describe_credits(json_t *row, const struct weir_lab *lab, uint32_t port)
{
	const unsigned int credited = weir_port_credited(lab, port);

	if (credited == 0)
		return;
	json_object_set_new(row, "credits", json_object());
	/* Each virtual channel has as much as its class's first. */
	WEIR_FOR_EACH_BIT(p, credited & ~weir_further_channels(lab))
		json_object_set_new(json_object_get(row, "credits"), lab->classes[p].name,
				    describe_class(lab, port, p));
}
