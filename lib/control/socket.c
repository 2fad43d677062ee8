/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/socket.h"

#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/system.h"

#define BACKLOG 64
#define LOOPBACK "127.0.0.1"

typedef typeof(connect) address_fn; /* or bind() */

/* A path that is too long for an address is reached through its folder. Returns 0 or -errno. */
static int reach(address_fn *fn, int fd, const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const size_t room = sizeof(address.sun_path);
	const char *name = strrchr(path, '/');
	size_t length = snprintf(address.sun_path, room, "%s", path);
	int folder = -1;

	if (length >= room && name != NULL) {
		char folder_path[PATH_MAX];

		snprintf(folder_path, sizeof(folder_path), "%.*s/", (int)(name - path), path);
		folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (folder < 0)
			return -errno;
		length = snprintf(address.sun_path, room, "/proc/self/fd/%d%s", folder, name);
	}

	int rc = -ENAMETOOLONG;

	if (length < room)
		rc = fn(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 ? 0 : -errno;
	if (folder >= 0)
		close(folder);
	return rc;
}

static int make_way(const char *path, struct weir_error *err)
{
	struct stat status;

	if (lstat(path, &status) != 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return WEIR_FAIL(err, EEXIST,
				 "%s exists and is not a socket; give another --socket", path);

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int rc = fd >= 0 ? reach(connect, fd, path) : -errno;

	if (fd >= 0)
		close(fd);
	if (rc == 0 || rc == -EAGAIN || rc == -EPROTOTYPE)
		return WEIR_FAIL(
			err, EADDRINUSE,
			"a running program listens at %s; stop it, or give another --socket", path);
	if (rc == -ECONNREFUSED)
		rc = unlink(path) == 0 ? 0 : -errno;
	return rc == 0 ? 0
		       : WEIR_FAIL(err, -rc, "cannot replace the socket %s: %s", path,
				   strerror(-rc));
}

int weir_socket_listen(struct weir_socket_file *file, const char *path, struct weir_error *err)
{
	struct stat status;
	int rc = make_way(path, err);

	if (rc != 0)
		return rc;

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* Linux gives the file the socket's own mode, so it is never open to others. */
	rc = fd >= 0 && fchmod(fd, S_IRUSR | S_IWUSR) == 0 ? reach(bind, fd, path) : -errno;
	if (rc == 0 && listen(fd, BACKLOG) == 0 && lstat(path, &status) == 0) {
		*file = (struct weir_socket_file){path, status.st_dev, status.st_ino};
		return fd;
	}
	rc = rc ?: -errno;
	if (fd >= 0)
		close(fd);
	return WEIR_FAIL(err, -rc, "cannot make the control socket %s: %s", path, strerror(-rc));
}

void weir_socket_remove(const struct weir_socket_file *file)
{
	struct stat status;

	if (file->path != NULL && lstat(file->path, &status) == 0 &&
	    status.st_dev == file->device && status.st_ino == file->inode)
		unlink(file->path);
}

/* Takes no names, so that it never waits for a resolver. NULL for what is no address. */
static struct addrinfo *parse_address(const char *text)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				       .ai_socktype = SOCK_STREAM};
	const char *colon = strrchr(text, ':');
	const char *port = colon != NULL ? colon + 1 : text;
	char host[NI_MAXHOST] = LOOPBACK;
	struct addrinfo *found;

	if (port[0] == '\0' || port[strspn(port, "0123456789")] != '\0' ||
	    strtoul(port, NULL, 10) > UINT16_MAX)
		return NULL;
	if (colon != NULL && text[0] == '[' && colon[-1] == ']')
		snprintf(host, sizeof(host), "%.*s", (int)(colon - text - 2), text + 1);
	else if (colon != strchr(text, ':'))
		return NULL;
	else if (colon != NULL && strncmp(text, "localhost:", colon - text + 1) != 0)
		snprintf(host, sizeof(host), "%.*s", (int)(colon - text), text);
	return getaddrinfo(host, port, &hints, &found) == 0 ? found : NULL;
}

static void describe(int fd, char url[WEIR_URL_BYTES])
{
	struct sockaddr_storage address = {0};
	socklen_t bytes = sizeof(address);
	char host[64] = "", port[8] = "";

	if (getsockname(fd, (struct sockaddr *)&address, &bytes) == 0)
		getnameinfo((struct sockaddr *)&address, bytes, host, sizeof(host), port,
			    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(url, WEIR_URL_BYTES,
		 address.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

int weir_socket_listen_tcp(const char *address, char url[WEIR_URL_BYTES], struct weir_error *err)
{
	struct addrinfo *info = parse_address(address);

	if (info == NULL)
		return WEIR_FAIL(err, EINVAL,
				 "--listen: \"%s\" is not an address and a port, such as " LOOPBACK
				 ":9100 or [::1]:9100",
				 address);

	const int fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int rc = fd;

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
	    bind(fd, info->ai_addr, info->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0) {
		describe(fd, url);
	} else {
		rc = WEIR_FAIL_ERRNO(err, "cannot listen at %s", address);
		if (fd >= 0)
			close(fd);
	}
	freeaddrinfo(info);
	return rc;
}
