/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif/session_message.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "os/system.h"

#define MAGIC "weir"
#define VERSION 4

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(RTE_MAX_ETHPORTS * sizeof(int))];
};

bool weir_session_send(int fd, struct weir_session_message *message,
		       const struct weir_link_sockets *sockets)
{
	struct iovec body = {.iov_base = message, .iov_len = sizeof(*message)};
	struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
	union control control = {.bytes = {0}};

	memcpy(message->magic, MAGIC, sizeof(message->magic));
	message->version = VERSION;
	if (sockets != NULL && sockets->count > 0) {
		const size_t bytes = sockets->count * sizeof(int);

		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(bytes);
		memcpy(control.bytes + CMSG_LEN(0), sockets->fds, bytes);
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(bytes);
	}
	return sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)sizeof(*message);
}

static void take_sockets(const struct msghdr *packet, struct weir_link_sockets *sockets)
{
	const struct cmsghdr *header = CMSG_FIRSTHDR(packet);
	struct weir_link_sockets came;

	if (header == NULL || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
		return;
	came.count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(came.fds, (const char *)header + CMSG_LEN(0), came.count * sizeof(int));
	if (sockets != NULL && sockets->count == 0)
		*sockets = came;
	else
		weir_system_close_all(came.fds, came.count);
}

int weir_session_receive(int fd, struct weir_session_message *message,
			 struct weir_link_sockets *sockets)
{
	struct iovec body = {.iov_base = message, .iov_len = sizeof(*message)};
	union control control;
	struct msghdr packet = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t bytes = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);

	/* If the peer closed with our messages unread, this comes once before its last messages. */
	if (bytes < 0 && errno == ECONNRESET)
		bytes = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
	if (bytes < 0 && errno == EAGAIN)
		return -EAGAIN;
	if (bytes <= 0)
		return -EPIPE;
	take_sockets(&packet, sockets);
	if (bytes != (ssize_t)sizeof(*message) ||
	    memcmp(message->magic, MAGIC, sizeof(message->magic)) != 0 ||
	    message->version != VERSION)
		return -EPROTO;
	return 0;
}

static int differ(const char *term, double of_switch, double of_generator, struct weir_error *err)
{
	if (of_switch == of_generator)
		return 0;
	return WEIR_FAIL(
		err, EINVAL,
		"%s is %.15g for the switch and %.15g for the generator; give both the same", term,
		of_switch, of_generator);
}

int weir_session_compare(const struct weir_session_parameters *of_switch,
			 const struct weir_session_parameters *of_generator, struct weir_error *err)
{
	if (differ("--slowdown", of_switch->slowdown, of_generator->slowdown, err) ||
	    differ("the number of links", of_switch->link_count, of_generator->link_count, err) ||
	    differ("ring_slots", of_switch->ring_slots, of_generator->ring_slots, err) ||
	    differ("the largest frame (from mtu)", of_switch->max_frame_bytes,
		   of_generator->max_frame_bytes, err))
		return -EINVAL;
	if (of_switch->lockstep != of_generator->lockstep)
		return WEIR_FAIL(err, EINVAL,
				 "only the %s's lab has a device, so the two cannot keep the same "
				 "slowed clock; give both the same lab and --set options",
				 of_switch->lockstep ? "generator" : "switch");
	if (of_switch->links_digest != of_generator->links_digest)
		return WEIR_FAIL(
			err, EINVAL,
			"the links' names, speeds, delays or flow_control differ, or the switches' "
			"cut_through, telemetry or reduction.enabled (digest %016" PRIx64
			" for the switch and %016" PRIx64
			" for the generator); give both the same lab and --set options",
			of_switch->links_digest, of_generator->links_digest);
	return 0;
}
