/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

typedef typeof(connect) address_fn; /* or bind() */

/* Calls `fn`. A path that is too long for sun_path goes through a descriptor of its folder. */
static int call_at(address_fn *fn, int fd, const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const size_t room = sizeof(address.sun_path);
	const char *name = strrchr(path, '/');
	size_t length = snprintf(address.sun_path, room, "%s", path);
	int folder = -1, rc = -ENAMETOOLONG;

	if (length >= room && name != NULL) {
		g_autofree char *folder_path = g_path_get_dirname(path);

		folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (folder < 0)
			return -errno;
		length = snprintf(address.sun_path, room, "/proc/self/fd/%d%s", folder, name);
	}
	if (length < room)
		rc = fn(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 ? 0 : -errno;
	if (folder >= 0)
		close(folder);
	return rc;
}

static int close_if_failed(int fd, int rc)
{
	if (rc != 0 && fd >= 0)
		close(fd);
	return rc ?: fd;
}

int weir_unix_connect(const char *path, int type)
{
	const int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return close_if_failed(fd, fd >= 0 ? call_at(connect, fd, path) : -errno);
}

int weir_unix_listen(const char *path, int type, mode_t mode)
{
	const int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* Linux gives the file the socket's own mode. */
	int rc = fd >= 0 && fchmod(fd, mode) == 0 ? call_at(bind, fd, path) : -errno;

	if (rc == 0 && listen(fd, SOMAXCONN) != 0)
		rc = -errno;
	return close_if_failed(fd, rc);
}

int weir_unix_remove_stale(const char *path, int type)
{
	struct stat status;

	if (lstat(path, &status) != 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return -EEXIST;

	const int rc = weir_unix_connect(path, type);

	if (rc == -ECONNREFUSED)
		return unlink(path) == 0 ? 0 : -errno;
	if (rc >= 0)
		close(rc);
	return rc >= 0 || rc == -EAGAIN || rc == -EPROTOTYPE ? -EADDRINUSE : rc;
}
