/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The session's messages, one in each packet, in the byte order of the machine.
 *
 *   generator            switch
 *   HELLO          ->
 *                  <-    WELCOME, DIFFERENT or BUSY
 *   LINKS          ->                                 once its memif devices are open
 *                  <-    LINKS                        once all its processes have sent theirs
 *   PING           ->                                 while it runs, one at a time
 *                  <-    PONG
 *                  <-    CHANGED                    whenever the switch's lab changes
 *   DISCONNECT    <->    RELEASE                      either may begin
 *
 * WELCOME brings two files: the memory of memif/link_clock.h, and the switch's description as JSON.
 * CHANGED brings a new description.
 */
#pragma once

#include <sys/un.h>

#include <rte_config.h>

#include "memif/session.h"

enum weir_session_message_type {
	WEIR_SESSION_MSG_HELLO,
	WEIR_SESSION_MSG_WELCOME,
	WEIR_SESSION_MSG_DIFFERENT,
	WEIR_SESSION_MSG_BUSY,
	WEIR_SESSION_MSG_LINKS,
	WEIR_SESSION_MSG_DISCONNECT,
	WEIR_SESSION_MSG_RELEASE,
	WEIR_SESSION_MSG_PING,
	WEIR_SESSION_MSG_PONG,
	WEIR_SESSION_MSG_CHANGED,
};

struct weir_session_message {
	/* These two lead the message in every version. */
	char magic[4];
	uint32_t version;
	uint64_t type;
	struct weir_session_parameters parameters; /* the sender's */
	struct sockaddr_un memif_address; /* the sender's name for memif's socket */
};

/* File descriptors that go with a message. Those of LINKS are memif's control sockets. */
struct weir_link_sockets {
	int fds[RTE_MAX_ETHPORTS];
	unsigned int count;
};

/* Fills in the magic and the version. `sockets` may be NULL. False if the other side is gone. */
bool weir_session_send(int fd, struct weir_session_message *message,
		       const struct weir_link_sockets *sockets);

/*
 * Never waits. Fails with -EAGAIN if nothing has come, -EPIPE if the connection has closed, or
 * -EPROTO for another version or another program. Descriptors that came are put in `sockets`, if it
 * is not NULL and is empty. Otherwise they are closed.
 */
int weir_session_receive(int fd, struct weir_session_message *message,
			 struct weir_link_sockets *sockets);

/* Fails with the first parameter that differs and both of its values. */
int weir_session_compare(const struct weir_session_parameters *of_switch,
			 const struct weir_session_parameters *of_generator,
			 struct weir_error *err);
