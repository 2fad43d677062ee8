/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab's `fabric`. Its topology generates `switches` and `hosts` as ordinary settings, and the
 * file's own are merged over them. Private to lib/reader.
 */
#pragma once

#include "reader/lab_reader.h"
#include "spec/direct.h"

struct weir_fabric {
	uint32_t topology;
	uint32_t planes;
	uint32_t hosts, leaves, spines, cores; /* in one plane */
	uint32_t k; /* of a fat tree: the ports of each switch */
	uint32_t servers; /* of a rail fabric */
	uint32_t gpus; /* consecutive hosts that form a server */
	uint32_t rails; /* how many leaves a server's GPUs are spread over; 1 without rails */
	uint32_t hosts_per_leaf;
	uint32_t host_links; /* from each host to its leaf; several are a LAG */
	uint32_t links; /* from each leaf to each spine */
	uint64_t host_speed_bps; /* of all its links */
	uint64_t uplink_speed_bps;
	struct weir_oversubscription_spec oversubscription;
	bool has_scale_up;
	struct weir_scale_up_spec scale_up;
	struct weir_direct_spec direct; /* with no routers in the other topologies */
};

/* Each adds `switches` and `hosts` to an empty `root`. */
void weir_make_star(const struct weir_fabric *fabric, struct weir_setting *root);
void weir_make_two_tiers(const struct weir_fabric *fabric, struct weir_setting *root);
void weir_make_fat_tree(const struct weir_fabric *fabric, struct weir_setting *root);
void weir_make_direct(const struct weir_fabric *fabric, struct weir_setting *root);

/* Refuses too many nodes or links. `uplinks` are those between the switches of one plane. */
int weir_check_fabric_size(const struct weir_fabric *f, const struct weir_setting *group,
			   uint64_t uplinks, struct weir_error *err);

/* In reader/direct. The last gives the lab its `direct`, if it has such a fabric. */
extern const struct weir_key weir_direct_keys[], weir_dragonfly_keys[], weir_dragonfly_plus_keys[],
	weir_torus_keys[];
int weir_shape_dragonfly(struct weir_fabric *f, const struct weir_setting *group,
			 struct weir_error *err);
int weir_shape_dragonfly_plus(struct weir_fabric *f, const struct weir_setting *group,
			      struct weir_error *err);
int weir_shape_torus(struct weir_fabric *f, const struct weir_setting *group,
		     struct weir_error *err);
int weir_finish_direct(const struct weir_lab_reader *reader, const struct weir_fabric *fabric);

/* Adds to `root` the nodes that its `fabric` stands for. `fabric` is all zeros without one. */
int weir_read_fabric(struct weir_fabric *fabric, struct weir_setting *root, struct weir_error *err);
/* Once the links are known, sets what no key can: uplink speeds, rails and second planes. */
int weir_finish_fabric(const struct weir_lab_reader *reader, const struct weir_fabric *fabric);
