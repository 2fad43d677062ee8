/* SPDX-License-Identifier: BSD-3-Clause */
/* When a run that has drained was over. */
#pragma once

#include "engine/network.h"

/*
 * The end of the network's own workload, or if that is later, the time at which the switches had
 * sent on the last frame that no host was waiting for. No worker may be running.
 */
uint64_t weir_network_end_ps(const struct weir_network *network);
