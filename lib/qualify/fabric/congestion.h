/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a queue at one port of a fabric, and nowhere else, from flows that meet there. */
#pragma once

#include "qualify/fabric/traffic.h"

#define WEIR_CONGESTION_FLOWS 16

struct weir_congestion {
	uint32_t port;
	unsigned int count;
	const struct weir_fabric_path *paths[WEIR_CONGESTION_FLOWS];
	uint64_t rates_bps[WEIR_CONGESTION_FLOWS];
	uint16_t source_ports[WEIR_CONGESTION_FLOWS];
	uint64_t speed_bps; /* of the port */
	uint64_t excess_bps; /* by which the flows together exceed that */
	uint32_t frame_bytes; /* the longest that they all carry */
	/* The ports at which they may meet. There are several if no trace shows their way. */
	uint32_t places[WEIR_MAX_SWITCH_PORTS];
	unsigned int place_count;
};

typedef bool weir_path_filter_fn(const struct weir_case *c, const struct weir_fabric_path *path);

/*
 * Chooses flows among the paths that `filter` accepts, or among all if it is NULL. Where their way
 * is not known, it tries source ports until they meet. `count` is then 0 if that is not possible.
 * `misses`, by node, counts such searches that failed in a row. After a few it makes no more there.
 */
int weir_congestion_find(struct weir_congestion *congestion, struct weir_case *c, uint32_t port,
			 weir_path_filter_fn *filter, unsigned int *misses);

/* Adds the flows as streams like `model`, which last until the queue is `depth_frames` deep. */
void weir_congestion_add(const struct weir_congestion *congestion, struct weir_fabric_trial *t,
			 struct weir_trial_stream model, uint64_t depth_frames);
/* How deep the queue of such a trial was at most, by when its frames arrived. */
double weir_congestion_depth_frames(const struct weir_congestion *congestion,
				    const struct weir_trial *trial);
/* The deepest queue, in frames, that draws no pause and loses nothing. */
uint64_t weir_congestion_room_frames(const struct weir_congestion *congestion,
				     const struct weir_lab *lab, unsigned int priority,
				     uint32_t frame_bytes);
