/* SPDX-License-Identifier: BSD-3-Clause */
/* How a runner attaches a switch's port. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "spec/lab.h"

struct weir_switch_port_options {
	bool linked; /* nothing is sent to a port that is not */
	/* The peer is a weir node, so a router takes its MAC from the lab without ARP or ND. */
	bool knows_peer;
	unsigned int worker;
	/* For a port on several workers (port/shards.h), of which `worker` is the first. Or 0. */
	unsigned int shard_count;
	uint16_t shard_workers[WEIR_MAX_NIC_QUEUES];
	/* Slack is extra room for each lossless class, for frames that weir itself delayed. */
	uint32_t slack_cells; /* for the frames that can wait in a device's receive ring */
	uint32_t late_slack_cells; /* on a timed link, for frames that weir was too late to pause */
};
