/* SPDX-License-Identifier: BSD-3-Clause */
/* What the terminal and the page show of each port that `weir probe` tested. */
#pragma once

#include "report/text/columns.h"

static const struct weir_column weir_probe_frame_columns[] = {
	{"driver", "driver"},
	{"cabled to", "peer"},
	{"UDP 4791", "udp_4791"},
	{">longest frame", "longest_frame_bytes"},
	{"timestamps", "timestamps"},
	{">latency", "latency_s"},
	{">long frames", "held_long_bps"},
	{">short frames", "held_short_bps"},
};

static const struct weir_column weir_probe_pause_columns[] = {
	{"pfc", "pfc"},
	{"sends weir's", "sends_pfc"},
	{"makes its own", "makes_pfc"},
	{"hands to weir", "receives_pfc"},
	{"counts", "counts_pfc"},
	{"obeys", "obeys_pfc"},
	{"others flow", "others_flow"},
	{">storm outlasts", "storm_outlasts_s"},
};
