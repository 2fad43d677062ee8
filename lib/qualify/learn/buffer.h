/* SPDX-License-Identifier: BSD-3-Clause */
/* The measurements behind learn-buffer. */
#pragma once

#include "qualify/learn/figures.h"

/* How much one account of a class may hold: a priority group, or a lossy queue. */
struct weir_learn_threshold {
	struct weir_estimate alone_bytes;
	struct weir_estimate reserve_bytes; /* of those; 0 if none was seen */
	bool is_static;
	struct weir_estimate shared_bytes; /* the shared buffer that this implies; NAN if none */
	double held_bytes; /* the most that the switch was seen to hold in its shared buffer */
	/* What each account held when `accounts` were full. */
	struct weir_estimate each_bytes;
	unsigned int accounts; /* 0 if that could not be measured */
};

/* These two say how many frames of one length the case's class holds before it loses one. */
int weir_learn_lossless_frames(struct weir_case *c, uint32_t frame_bytes, uint64_t guess_frames,
			       uint64_t *frames);
int weir_learn_lossy_frames(struct weir_case *c, uint32_t frame_bytes, uint64_t guess_frames,
			    uint64_t *frames);

/* Gives the known class a `limit` of about what its queue holds. This needs no cell size. If the
 * queue trims, *trimmed gets one such frame, unless it is NULL. */
int weir_learn_size_lossy_queue(struct weir_case *c, struct weir_trimmed_record *trimmed);

int weir_learn_lossless_threshold(struct weir_case *c, struct weir_learn_threshold *threshold);
int weir_learn_lossy_threshold(struct weir_case *c, struct weir_learn_threshold *threshold);

/* These measure and record. The known class must have its threshold. */
int weir_learn_xon(struct weir_case *c, const struct weir_learn_threshold *threshold);
int weir_learn_headroom(struct weir_case *c, const struct weir_learn_threshold *threshold);
/* Call it after weir_learn_headroom(). It sets the known buffer's pool, if it finds one. */
int weir_learn_headroom_pool(struct weir_case *c, const struct weir_learn_threshold *threshold);
