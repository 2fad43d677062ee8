/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Slack for late pauses, on a link whose frames carry their time of arrival. A frame that its
 * sender began before a punctual pause could have stopped it needs real headroom. One that came
 * only because weir sent the pause late is held in the slack, outside the modelled buffer.
 */
#pragma once

#include "switch/state.h"

/* Notes that this frame has crossed its priority group's threshold, which pauses the peer. */
void weir_slack_begin_pause(struct weir_switch_port *in, const struct weir_frame_meta *meta);

/* Charges a frame to the slack, if it came because weir was late and there is room. */
bool weir_slack_admit(struct weir_switch_port *in, const struct weir_frame_meta *meta);
