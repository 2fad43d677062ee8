/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of the pfc group. */
#include "qualify/switch/pfc_fill.h"

const struct weir_test weir_pfc_tests[] = {
	{"pfc-lossless-stops", "a paused lossless class stops, and loses nothing", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS, weir_pfc_lossless_stops, WEIR_PFC_OF_RECEIVER(2)},
	{"pfc-lossy-flows", "a pause for a lossy class is ignored", 2,
	 WEIR_NEEDS_LOSSY | WEIR_NEEDS_STORMS, weir_pfc_lossy_flows, WEIR_PFC_OF_RECEIVER(2)},
	{"pfc-others-flow", "a pause stops no other priority and no other port", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS, weir_pfc_others_flow, WEIR_PFC_OF_RECEIVER(3)},
	{"pfc-link-pause", "802.3x pauses are ignored", 2, WEIR_NEEDS_STORMS, weir_pfc_link_pause,
	 WEIR_PFC_OF_RECEIVER(2)},
	{"pfc-empty-vector", "a pause that enables no priority is ignored", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS, weir_pfc_empty_vector, WEIR_PFC_OF_RECEIVER(2)},
	{"pfc-zero-source", "a pause whose source MAC is zero is obeyed", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS, weir_pfc_zero_source, WEIR_PFC_OF_RECEIVER(2)},
	{"pfc-not-forwarded", "pause frames go no further", 2,
	 WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN, weir_pfc_not_forwarded,
	 .role = WEIR_PFC_RECEIVER, .need_not_obey = true},
	{"pfc-frames", "the device's own pause frames are well formed", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN, weir_pfc_frames,
	 .most_ports = 2, .need_not_obey = true},
	{"pfc-quanta", "a pause lasts as long as its quanta say", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS, weir_pfc_quanta, WEIR_PFC_OF_RECEIVER(2)},
	{"pfc-thresholds", "the XOFF and XON points, the shared buffer and alpha", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN | WEIR_NEEDS_KNOWN_BUFFER,
	 weir_pfc_thresholds, .most_ports = WEIR_FILL_MAX_SENDERS + 1, .need_not_obey = true},
	{"pfc-headroom", "how much the device still accepts after it sends XOFF", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN | WEIR_NEEDS_KNOWN_BUFFER,
	 weir_pfc_headroom, .most_ports = 2, .need_not_obey = true},
	{0},
};
