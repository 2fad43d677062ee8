/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/slack.h"

void weir_slack_begin_pause(struct weir_switch_port *in, const struct weir_frame_meta *meta)
{
	if (in->late_slack_cells > 0)
		in->pause_began_ps[meta->priority] = meta->link_arrival_ps;
}

static bool is_late(const struct weir_switch_port *in, const struct weir_frame_meta *meta)
{
	const uint64_t began_ps = in->pause_began_ps[meta->priority];
	const uint64_t first_bit_ps = weir_time_before(
		meta->link_arrival_ps,
		weir_pacer_serialization_ps(&in->port.pacer, weir_wire_bytes(meta->bytes)));

	if (*in->port.attachment.peer_ignores_pauses)
		return false;
	/*
	 * A frame is late if it left after a punctual pause would have reached its sender. One that
	 * arrived before the pause began is also weir's doing: a burst is admitted egress by
	 * egress, so a later frame of it took this one's room.
	 */
	return meta->link_arrival_ps < began_ps ||
	       weir_time_before(first_bit_ps, began_ps) > in->pause_round_trip_ps;
}

bool weir_slack_admit(struct weir_switch_port *in, const struct weir_frame_meta *meta)
{
	struct weir_group *group = &in->groups[meta->priority];

	if (group->late_cells + meta->cells > in->late_slack_cells || !is_late(in, meta))
		return false;
	group->late_cells += meta->cells;

	const double held_cells = group->cells + group->headroom_cells + group->late_cells;
	const double allowed_cells = group->cells + group->max_headroom_cells;

	in->port.lateness.overrun_frames +=
		held_cells > (1 + WEIR_TOLERATED_DISTORTION) * allowed_cells;
	return true;
}
