/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A speaker's folder, through which weir-frr finds its namespace and its configuration. weir only
 * writes the folder. The script keeps FRR's own files beside it, in NAME.frr.
 */
#pragma once

#include "base/error.h"

#define WEIR_FRR_FOLDER "/run/weir-frr"

/* All zeros is a closed one. */
struct weir_frr_folder {
	char *path;
	char *bgpd_socket;
	int fd; /* its lock */
};

/* Makes the folder `name` in `parent`, and locks it. Fails if another weir has it. */
int weir_frr_folder_open(struct weir_frr_folder *folder, const char *parent, const char *name,
			 struct weir_error *err);
/* Writes the two daemons' files, and then the link to the namespace, on which the script acts. */
int weir_frr_folder_fill(const struct weir_frr_folder *folder, const char *zebra_config,
			 const char *bgpd_config, int netns, struct weir_error *err);
/* Removes the folder. */
void weir_frr_folder_close(struct weir_frr_folder *folder);
