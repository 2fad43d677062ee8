/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/profile.h"

const char *const weir_pattern_names[] = {
	[WEIR_PATTERN_INCAST] = "incast",
	[WEIR_PATTERN_MICROBURST] = "microburst",
	[WEIR_PATTERN_PERMUTATION] = "permutation",
	[WEIR_PATTERN_ALLREDUCE] = "allreduce",
	[WEIR_PATTERN_ALL_GATHER] = "all-gather",
	[WEIR_PATTERN_REDUCE_SCATTER] = "reduce-scatter",
	[WEIR_PATTERN_ALL_TO_ALL] = "all-to-all",
	[WEIR_PATTERN_BROADCAST] = "broadcast",
	[WEIR_PATTERN_REDUCE] = "reduce",
	[WEIR_PATTERN_GATHER] = "gather",
	[WEIR_PATTERN_SCATTER] = "scatter",
	[WEIR_PATTERN_SEND_RECEIVE] = "send-receive",
	[WEIR_PATTERN_CHECKPOINT] = "checkpoint",
	[WEIR_PATTERN_RPC] = "rpc",
	[WEIR_PATTERN_BACKGROUND] = "background",
	[WEIR_PATTERN_MATRIX] = "matrix",
	[WEIR_PATTERN_TRAINING] = "training",
	[WEIR_PATTERN_INFERENCE] = "inference",
	[WEIR_PATTERN_TRACE] = "trace",
	[WEIR_PATTERN_STREAM] = "stream",
	[WEIR_PATTERN_PAUSE_STORM] = "pause-storm",
	[WEIR_PATTERN_REPLAY] = "replay",
	NULL,
};

const char *weir_pattern_name(enum weir_pattern pattern)
{
	return weir_pattern_names[pattern];
}
