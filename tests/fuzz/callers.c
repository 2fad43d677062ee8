/* SPDX-License-Identifier: BSD-3-Clause */
#include "callers.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* Its descriptor counts those who wait. */
struct door {
	int descriptor;
	int waiting[CALLERS];
	unsigned int count;
};

static struct door doors[DOORS];
static unsigned int door_count;
static int sockets[CALLERS]; /* or 0 */

int open_door(void)
{
	CHECK(door_count < DOORS);

	struct door *door = &doors[door_count++];

	*door = (struct door){.descriptor = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC)};
	CHECK(door->descriptor >= 0);
	return door->descriptor;
}

/* It takes the place of the C library's, for libevent too. */
int fake_accept(int descriptor, struct sockaddr_in *address, socklen_t *bytes) __asm__("accept4");

int fake_accept(int descriptor, struct sockaddr_in *address, socklen_t *bytes)
{
	struct door *door = &doors[descriptor != doors[0].descriptor];
	eventfd_t one;

	if (eventfd_read(descriptor, &one) != 0)
		return -1;

	const int socket = door->waiting[0];

	memmove(door->waiting, door->waiting + 1, --door->count * sizeof(socket));
	if (address != NULL) {
		*address = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
		*bytes = sizeof(*address);
	}
	return socket;
}

int caller_socket(unsigned int caller)
{
	struct door *door = &doors[caller % door_count];
	int ends[2];

	if (sockets[caller] != 0)
		return sockets[caller];
	if (door->count == CALLERS)
		return -1;
	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	door->waiting[door->count++] = ends[0];
	CHECK(eventfd_write(door->descriptor, 1) == 0);
	sockets[caller] = ends[1];
	return ends[1];
}

void caller_say(unsigned int caller, struct bytes bytes)
{
	send(caller_socket(caller), bytes.at, bytes.size, MSG_NOSIGNAL);
}

size_t caller_hear(unsigned int caller, void *text, size_t room)
{
	char rest[16384];
	const ssize_t kept = room > 0 ? recv(caller_socket(caller), text, room, 0) : 0;

	while (recv(caller_socket(caller), rest, sizeof(rest), 0) > 0)
		continue;
	return (size_t)MAX(kept, 0);
}

unsigned int caller_of(struct bytes part)
{
	return (uint8_t)(next_byte(&part) - '0') % CALLERS;
}

uint8_t letter_of(struct bytes part)
{
	next_byte(&part);
	return next_byte(&part);
}

void callers_act(struct bytes part)
{
	const unsigned int caller = caller_of(part);

	switch (letter_of(part)) {
	case 's':
		caller_say(caller, (struct bytes){part.at + 2, part.size - 2});
		break;
	case 'h':
		caller_hear(caller, NULL, 0);
		break;
	case 'e':
		shutdown(caller_socket(caller), SHUT_WR);
		break;
	case 'c':
		close(caller_socket(caller));
		sockets[caller] = 0;
		break;
	case 'w':
		for (unsigned int i = 0; i < CALLERS; i++)
			caller_socket(i);
		break;
	}
}

void dismiss_callers(void)
{
	for (; door_count > 0; door_count--) {
		const struct door *door = &doors[door_count - 1];

		for (unsigned int i = 0; i < door->count; i++)
			close(door->waiting[i]);
	}
	for (unsigned int i = 0; i < CALLERS; i++) {
		struct pollfd state = {.fd = sockets[i]};

		if (sockets[i] == 0)
			continue;
		CHECK(ppoll(&state, 1, &(struct timespec){0}, NULL) == 1 &&
		      (state.revents & POLLHUP) != 0);
		close(sockets[i]);
		sockets[i] = 0;
	}
}
