/* SPDX-License-Identifier: BSD-3-Clause */
/* The private state of a session, for both the switch's side and the generator's. */
#pragma once

#include "base/wall_clock.h"
#include "memif/session_message.h"
#include "memif/session_sockets.h"

/* The timeout for a reply that a healthy peer sends at once. */
#define WEIR_SESSION_REPLY_MS 2000

enum weir_session_state {
	WEIR_SESSION_STATE_ALONE,
	WEIR_SESSION_STATE_WELCOMED, /* the generator is opening its links */
	WEIR_SESSION_STATE_LINKING, /* the generator has sent its sockets, and the switch has not */
	WEIR_SESSION_STATE_JOINED,
	WEIR_SESSION_STATE_DISCONNECTING, /* the other side awaits our release */
	WEIR_SESSION_STATE_DISCONNECTED, /* released; the other side has yet to close its links */
};

/* A process of the other side. */
struct weir_session_peer {
	int fd;
	enum weir_session_state state;
	uint32_t links;
	/* Duplicates of its memif sockets, so that memif does not notice if it dies. */
	struct weir_link_sockets held;
};

/* A connection to the switch that has had no answer yet. */
struct weir_session_caller {
	int fd;
	uint64_t called_ms;
	int hello_status; /* the result of weir_session_receive() for its first message */
	struct weir_session_message hello;
};

struct weir_session {
	struct weir_session_parameters parameters;
	struct weir_session_sockets sockets;
	bool is_switch;
	struct weir_link_clock *link_clock; /* mapped, or NULL */
	int link_clock_fd; /* the switch's, which goes with each WELCOME; or -1 */
	int description_fd; /* likewise */
	json_t *switch_description; /* as a generator has read it, or NULL */
	/* The switch's name for memif's socket, which both ends of a link report. */
	struct sockaddr_un link_address;
	/* A generator has one: the switch. A switch has one for each process of its generator. */
	struct weir_session_peer peers[RTE_MAX_ETHPORTS];
	unsigned int peer_count;
	/* The generator's. */
	bool pinging;
	uint64_t pinged_ms;
	uint64_t polled_ms;
	uint64_t silence_ms; /* since the ping, less our own stalls */
	/* The rest is the switch's. */
	uint64_t comm;
	bool joined; /* all of them have, and none has left */
	bool leaving; /* one of them has */
	struct weir_session_caller caller;
};

static inline uint64_t weir_session_now_ms(void)
{
	return (uint64_t)(1e3 * weir_wall_s());
}

/* session.c */
void weir_session_close_fd(int *fd);
bool weir_session_notify(const struct weir_session *session, int fd,
			 enum weir_session_message_type type,
			 const struct weir_link_sockets *sockets);
/* The sockets of the links that memif has connected. */
void weir_session_find_links(const struct weir_session *session, struct weir_link_sockets *ours);
/* Handles a peer's next message, if any. A switch gets events only for a peer that has joined. */
enum weir_session_event weir_session_handle_message(struct weir_session *session,
						    struct weir_session_peer *peer,
						    struct weir_error *err);

/* session_files.c */
int weir_session_create_link_clock(struct weir_session *session, struct weir_error *err);
int weir_session_map_link_clock(struct weir_session *session, int fd, struct weir_error *err);
void weir_session_read_description(struct weir_session *session, int fd);

/* session_switch.c */
enum weir_session_event weir_session_serve(struct weir_session *session, struct weir_error *err);
