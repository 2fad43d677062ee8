/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Topologies. Each writes the `switches` and `hosts` that a file could have spelt out, and what
 * the file does say of them is merged over that. Private to lib/reader.
 */
#pragma once

#include "reader/lab_reader.h"

struct weir_fabric {
	uint32_t topology;
	uint32_t planes;
	/* Of one plane. */
	uint32_t hosts, leaves, spines, cores;
	uint32_t k;
	uint32_t servers; /* of a rail fabric */
	uint32_t gpus; /* consecutive hosts that form a server */
	uint32_t rails; /* leaves among which a server's GPUs are dealt; 1 unless it is a rail
			   fabric */
	uint32_t hosts_per_leaf;
	uint32_t links; /* from each leaf to each spine */
	uint64_t host_speed_bps;
	uint64_t uplink_speed_bps;
	struct weir_oversubscription_spec oversubscription;
	bool has_scale_up;
	struct weir_scale_up_spec scale_up;
};

/* Each adds `switches` and `hosts` to an empty `root`. */
void weir_make_star(const struct weir_fabric *fabric, struct weir_setting *root);
void weir_make_two_tiers(const struct weir_fabric *fabric, struct weir_setting *root);
void weir_make_fat_tree(const struct weir_fabric *fabric, struct weir_setting *root);

/* Adds to `root` the nodes that its `fabric` stands for. `fabric` is all zeros without one. */
int weir_read_fabric(struct weir_fabric *fabric, struct weir_setting *root, struct weir_error *err);
/* Once the links are known, sets what those nodes have and no key could give them. */
int weir_finish_fabric(const struct weir_lab_reader *reader, const struct weir_fabric *fabric);
