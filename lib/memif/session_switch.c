/* SPDX-License-Identifier: BSD-3-Clause */
/* The switch's side of a session. The processes of one generator join as one, and leave as one. */
#include <sys/socket.h>

#include "memif/session_state.h"
#include "os/system.h"

/* A killed generator takes a moment to exit, so the next waits this long before it is refused. */
#define DYING_MS 500

static bool is_alone(const struct weir_session *session)
{
	for (unsigned int i = 0; i < session->peer_count; i++) {
		if (session->peers[i].fd >= 0)
			return false;
	}
	return true;
}

/* Closes the last generator's sockets, so that memif sees it go. True once its links are down. */
static bool drop_links(struct weir_session *session)
{
	struct weir_link_sockets ours;

	while (session->peer_count > 0) {
		const struct weir_link_sockets *held = &session->peers[--session->peer_count].held;

		weir_system_close_all(held->fds, held->count);
	}
	session->leaving = false;
	weir_session_find_links(session, &ours);
	return ours.count == 0;
}

/* Whether the caller is another process of the generator that is joining. */
static bool is_expected(const struct weir_session *session)
{
	const struct weir_session_caller *caller = &session->caller;

	return caller->hello_status == 0 && caller->hello.parameters.comm != 0 &&
	       caller->hello.parameters.comm == session->comm && !session->joined &&
	       session->peer_count < RTE_MAX_ETHPORTS;
}

static enum weir_session_event answer_caller(struct weir_session *session, struct weir_error *err)
{
	struct weir_session_caller *caller = &session->caller;
	const struct weir_session_parameters *parameters = &caller->hello.parameters;
	enum weir_session_message_type answer = WEIR_SESSION_MSG_DIFFERENT;

	if (caller->hello_status < 0 || caller->hello.type != WEIR_SESSION_MSG_HELLO) {
		weir_error_set(err, "the caller is not this version of weir gen");
	} else if (!is_alone(session) && !is_expected(session)) {
		weir_error_set(err, "another generator is being served");
		answer = WEIR_SESSION_MSG_BUSY;
	} else if (weir_session_compare(&session->parameters, parameters, err) == 0) {
		const struct weir_link_sockets files = {
			{session->link_clock_fd, session->description_fd},
			session->description_fd >= 0 ? 2 : 1};

		weir_session_notify(session, caller->fd, WEIR_SESSION_MSG_WELCOME, &files);
		session->comm = parameters->comm;
		session->peers[session->peer_count++] = (struct weir_session_peer){
			.fd = caller->fd,
			.state = WEIR_SESSION_STATE_WELCOMED,
			.links = parameters->link_count - parameters->absent_links,
		};
		caller->fd = -1;
		return WEIR_SESSION_QUIET;
	}
	weir_session_notify(session, caller->fd, answer, NULL);
	weir_session_close_fd(&caller->fd);
	return WEIR_SESSION_REFUSED;
}

static enum weir_session_event serve_callers(struct weir_session *session, struct weir_error *err)
{
	struct weir_session_caller *caller = &session->caller;

	if (caller->fd < 0)
		*caller = (struct weir_session_caller){
			.fd = accept4(session->sockets.listener, NULL, NULL,
				      SOCK_NONBLOCK | SOCK_CLOEXEC),
			.called_ms = weir_session_now_ms(),
			.hello_status = -EAGAIN,
		};
	if (caller->fd < 0)
		return WEIR_SESSION_QUIET;

	const uint64_t waited_ms = weir_session_now_ms() - caller->called_ms;

	if (caller->hello_status == -EAGAIN)
		caller->hello_status = weir_session_receive(caller->fd, &caller->hello, NULL);
	/* Drops a caller that sends nothing, such as another switch that probes the socket. */
	if (caller->hello_status == -EPIPE ||
	    (caller->hello_status == -EAGAIN && waited_ms >= WEIR_SESSION_REPLY_MS))
		weir_session_close_fd(&caller->fd);
	if (caller->fd < 0 || caller->hello_status == -EAGAIN)
		return WEIR_SESSION_QUIET;
	/* A generator that calls while the last one is leaving waits for the links to be free. */
	if (is_alone(session) ? !drop_links(session)
			      : !is_expected(session) && (session->leaving || waited_ms < DYING_MS))
		return WEIR_SESSION_QUIET;
	return answer_caller(session, err);
}

/* Sends our links' sockets to every peer, once each has sent its own and memif has them all. */
static bool offer_links(struct weir_session *session)
{
	struct weir_link_sockets ours;
	uint32_t links = 0;

	for (unsigned int i = 0; i < session->peer_count; i++) {
		if (session->peers[i].state != WEIR_SESSION_STATE_LINKING)
			return false;
		links += session->peers[i].links;
	}
	if (session->peer_count == 0 || links < session->parameters.link_count)
		return false;
	weir_session_find_links(session, &ours);
	if (ours.count < links)
		return false;
	for (unsigned int i = 0; i < session->peer_count; i++) {
		weir_session_notify(session, session->peers[i].fd, WEIR_SESSION_MSG_LINKS, &ours);
		session->peers[i].state = WEIR_SESSION_STATE_JOINED;
	}
	return true;
}

enum weir_session_event weir_session_serve(struct weir_session *session, struct weir_error *err)
{
	for (unsigned int i = 0; i < session->peer_count; i++) {
		struct weir_session_peer *peer = &session->peers[i];
		const enum weir_session_event event =
			weir_session_handle_message(session, peer, err);

		session->leaving |= peer->fd < 0 || peer->state > WEIR_SESSION_STATE_JOINED;
		if (event == WEIR_SESSION_QUIET)
			continue;
		if (session->joined) {
			session->joined = false;
			return event;
		}
		/* Another of its processes left first, so the workers no longer poll. */
		weir_session_release(session);
	}
	if (offer_links(session)) {
		session->joined = true;
		return WEIR_SESSION_JOINED;
	}
	return serve_callers(session, err);
}
