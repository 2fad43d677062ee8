/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/socket.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/system.h"
#include "os/unix_socket.h"

#define BACKLOG 64
#define LOOPBACK "127.0.0.1"

int weir_socket_listen(struct weir_socket_file *file, const char *path, struct weir_error *err)
{
	const int rc = weir_unix_remove_stale(path, SOCK_STREAM);
	struct stat status;

	if (rc == -EEXIST)
		return WEIR_FAIL(err, EEXIST,
				 "%s exists and is not a socket; give another --socket", path);
	if (rc == -EADDRINUSE)
		return WEIR_FAIL(
			err, EADDRINUSE,
			"a running program listens at %s; stop it, or give another --socket", path);
	if (rc != 0)
		return WEIR_FAIL(err, -rc, "cannot replace the socket %s: %s", path, strerror(-rc));

	const int fd = weir_unix_listen(path, SOCK_STREAM, S_IRUSR | S_IWUSR);

	if (fd < 0)
		return WEIR_FAIL(err, -fd, "cannot make the control socket %s: %s", path,
				 strerror(-fd));
	if (lstat(path, &status) == 0)
		*file = (struct weir_socket_file){path, status.st_dev, status.st_ino};
	return fd;
}

void weir_socket_remove(const struct weir_socket_file *file)
{
	struct stat status;

	if (file->path != NULL && lstat(file->path, &status) == 0 &&
	    status.st_dev == file->device && status.st_ino == file->inode)
		unlink(file->path);
}

/* Accepts only numeric addresses, so that it never waits for DNS. NULL if it is not one. */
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
