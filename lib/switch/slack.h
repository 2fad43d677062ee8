/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Slack on a timed link. A frame's stamp tells whether its sender began it before a pause could
 * have stopped it. Such a frame is the lab's business, and needs real headroom. A later one came
 * only because weir was late with the pause, so it is kept outside the buffer.
 */
#pragma once

#include "switch/state.h"

/* Notes that this frame has crossed its priority group's threshold, which pauses the peer. */
void weir_slack_begin_pause(struct weir_switch_port *in, const struct weir_frame_meta *meta);

/* Charges a frame to the slack, if it came because weir was late and there is room. */
bool weir_slack_admit(struct weir_switch_port *in, const struct weir_frame_meta *meta);
