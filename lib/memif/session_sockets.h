/* SPDX-License-Identifier: BSD-3-Clause */
/* The two sockets of a session in the file system: its own, and memif's beside it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

struct weir_session_sockets {
	char path[PATH_MAX]; /* for messages */
	/* The addresses go through /proc/self/fd/FOLDER, to avoid the length limit of sun_path. */
	int folder;
	struct sockaddr_un address;
	struct sockaddr_un memif_address;
	int listener; /* -1 unless the sockets are ours */
	int lock; /* on the folder, while the sockets are ours; or -1 */
};

/* `path` may be NULL: see weir_session_listen(). Close the sockets even after a failure. */
int weir_session_sockets_open(struct weir_session_sockets *sockets, const char *path,
			      const char *lab_path, struct weir_error *err);
/* Removes the sockets if they are ours. */
void weir_session_sockets_close(struct weir_session_sockets *sockets);

/* Replaces stale sockets, but fails if one is in use or is another kind of file. */
int weir_session_sockets_listen(struct weir_session_sockets *sockets, struct weir_error *err);
/* Returns a connection that does not block, or -EAGAIN if it is worth trying again. */
int weir_session_sockets_connect(const struct weir_session_sockets *sockets,
				 struct weir_error *err);
