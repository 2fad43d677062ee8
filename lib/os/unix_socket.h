/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Non-blocking Unix sockets in the file system, at paths of any length. `type` is SOCK_STREAM or
 * SOCK_SEQPACKET. Each function fails with a negative errno.
 */
#pragma once

#include <sys/types.h>

/* These two return the socket. The file gets `mode`, less the umask, from its creation on. */
int weir_unix_connect(const char *path, int type);
int weir_unix_listen(const char *path, int type, mode_t mode);

/*
 * Removes the socket at `path`, if there is one and nobody listens at it. Fails with -EADDRINUSE
 * if somebody does, and with -EEXIST if it is another kind of file.
 */
int weir_unix_remove_stale(const char *path, int type);
