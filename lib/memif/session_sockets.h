/* SPDX-License-Identifier: BSD-3-Clause */
/* The two sockets of a meeting in the file system: its own, and memif's beside it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

struct weir_meeting_place {
	char path[PATH_MAX]; /* for messages */
	/* Addresses lead through this descriptor, so that the folder's path may be of any length.
	 */
	int folder;
	struct sockaddr_un address;
	struct sockaddr_un memif_address;
	int listener; /* -1 unless the sockets are ours */
};

/* `path` may be NULL: see weir_meeting_host(). Close the place even after a failure. */
int weir_meeting_place_open(struct weir_meeting_place *place, const char *path,
			    const char *lab_path, struct weir_error *err);
/* Removes the sockets if they are ours. */
void weir_meeting_place_close(struct weir_meeting_place *place);

/* Takes over stale sockets, and nothing else. */
int weir_meeting_place_listen(struct weir_meeting_place *place, struct weir_error *err);
/* Returns a connection that does not block, or -EAGAIN if it is worth trying again. */
int weir_meeting_place_connect(const struct weir_meeting_place *place, struct weir_error *err);
