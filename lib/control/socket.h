/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket in the file system, and the TCP listener. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define WEIR_URL_BYTES 96

/* All zeros is none. */
struct weir_socket_file {
	const char *path;
	dev_t device;
	ino_t inode;
};

/* These two return a descriptor or a negative errno. */

/* Only this user can connect. It replaces a stale socket, but no other file. */
int weir_socket_listen(struct weir_socket_file *file, const char *path, struct weir_error *err);
/* `address` is IPV4:PORT, [IPV6]:PORT, or a port of the loopback. Port 0 is any that is free. */
int weir_socket_listen_tcp(const char *address, char url[WEIR_URL_BYTES], struct weir_error *err);

/* Removes the file, if it is still ours. */
void weir_socket_remove(const struct weir_socket_file *file);
