/* SPDX-License-Identifier: BSD-3-Clause */
/* The protocol is one datagram, which is not worth libsystemd and the libraries that it loads. */
#include "notify.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "console.h"

#define MESSAGE_BYTES 128

/* Returns 0 or a negative errno. */
static int send_to(const char *path, const char *message)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const size_t length = strlen(path);

	if (path[0] != '/' && path[0] != '@')
		return -EAFNOSUPPORT;
	if (length >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, length);
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int rc = 0;

	if (fd < 0)
		return -errno;
	if (sendto(fd, message, strlen(message), 0, (const struct sockaddr *)&address,
		   offsetof(struct sockaddr_un, sun_path) + length) < 0)
		rc = -errno;
	close(fd);
	return rc;
}

static void notify(const char *message)
{
	const char *path = getenv("NOTIFY_SOCKET");
	const int rc = path != NULL && path[0] != '\0' ? send_to(path, message) : 0;
	struct weir_error err;

	if (rc == 0)
		return;
	weir_error_set(&err, "cannot notify the service manager at %s: %s", path, strerror(-rc));
	weir_print_error(&err);
}

void weir_notify_ready(const char *status)
{
	char message[MESSAGE_BYTES];

	snprintf(message, sizeof(message), "READY=1\nSTATUS=%s", status);
	notify(message);
}

void weir_notify_reloading(void)
{
	char message[MESSAGE_BYTES];
	struct timespec now;

	/* By the time, a unit of Type=notify-reload tells this reload from an earlier one. */
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(message, sizeof(message), "RELOADING=1\nMONOTONIC_USEC=%lld",
		 now.tv_sec * 1000000LL + now.tv_nsec / 1000);
	notify(message);
}

void weir_notify_stopping(void)
{
	notify("STOPPING=1\nSTATUS=stopping");
}
