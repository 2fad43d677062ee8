/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif/session.h"

#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "memif/session_state.h"
#include "os/system.h"

#define RETRY_MS 10
/* A switch that is listening may still be starting DPDK. */
#define WELCOME_MS 30000
#define PING_MS 20
/* A switch that is silent for this long is stopped, or hung. */
#define SILENCE_MS 10000

/* Returns early if `fd`, which may be -1, has something to read. */
static void wait_a_little(int fd)
{
	poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, RETRY_MS);
}

void weir_session_close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

bool weir_session_notify(const struct weir_session *session, int fd,
			 enum weir_session_message_type type,
			 const struct weir_link_sockets *sockets)
{
	struct weir_session_message message;

	memset(&message, 0, sizeof(message));
	message.type = type;
	message.parameters = session->parameters;
	message.memif_address = session->sockets.memif_address;
	return weir_session_send(fd, &message, sockets);
}

static bool is_our_link(int fd, const void *context)
{
	const struct weir_session *session = context;
	struct sockaddr_un ours = {0};
	struct sockaddr_un theirs = {0};

	if (getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof(ours)}) != 0 ||
	    getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof(theirs)}) != 0)
		return false;
	return ours.sun_family == AF_UNIX &&
	       strncmp(session->is_switch ? ours.sun_path : theirs.sun_path,
		       session->link_address.sun_path, sizeof(ours.sun_path)) == 0;
}

void weir_session_find_links(const struct weir_session *session, struct weir_link_sockets *ours)
{
	ours->count = weir_system_find_sockets(is_our_link, session, ours->fds, RTE_MAX_ETHPORTS);
}

static int create(struct weir_session **session, const char *path, const char *lab_path,
		  const struct weir_session_parameters *parameters, struct weir_error *err)
{
	*session = NULL;
	if (parameters->link_count > RTE_MAX_ETHPORTS)
		return WEIR_FAIL(
			err, ENOSPC,
			"the lab has %u links between switches and hosts, and this build of "
			"DPDK allows %d between two processes; use weir run or weir sim",
			parameters->link_count, RTE_MAX_ETHPORTS);
	*session = g_new0(struct weir_session, 1);
	(*session)->parameters = *parameters;
	(*session)->caller.fd = (*session)->link_clock_fd = (*session)->description_fd = -1;
	return weir_session_sockets_open(&(*session)->sockets, path, lab_path, err);
}

static int close_if_failed(struct weir_session **session, int ret)
{
	if (ret < 0) {
		weir_session_close(*session);
		*session = NULL;
	}
	return ret;
}

int weir_session_listen(struct weir_session **session, const char *path, const char *lab_path,
			const struct weir_session_parameters *parameters, struct weir_error *err)
{
	int ret = create(session, path, lab_path, parameters, err);

	if (ret == 0) {
		(*session)->is_switch = true;
		(*session)->link_address = (*session)->sockets.memif_address;
		ret = weir_session_create_link_clock(*session, err)
			      ?: weir_session_sockets_listen(&(*session)->sockets, err);
	}
	return close_if_failed(session, ret);
}

/* Connects and says HELLO if need be, and checks for the answer. -EAGAIN means to call it again. */
static int try_to_join(struct weir_session *session, struct weir_error *err)
{
	struct weir_session_peer *peer = &session->peers[0];
	const char *path = session->sockets.path;
	struct weir_session_message answer;

	if (peer->fd < 0) {
		int fd = weir_session_sockets_connect(&session->sockets, err);

		if (fd < 0)
			return fd;
		peer->fd = fd;
		weir_session_notify(session, fd, WEIR_SESSION_MSG_HELLO, NULL);
	}

	struct weir_link_sockets files = {0};
	int ret = weir_session_receive(peer->fd, &answer, &files);
	const int mapped =
		files.count > 0 ? weir_session_map_link_clock(session, files.fds[0], err) : 0;

	if (files.count > 1)
		weir_session_read_description(session, files.fds[1]);
	weir_system_close_all(files.fds, files.count);
	if (mapped != 0)
		return mapped;
	if (ret == -EPIPE)
		weir_session_close_fd(&peer->fd);
	if (ret == -EPIPE || ret == -EAGAIN)
		return -EAGAIN;
	if (ret == 0 && answer.type == WEIR_SESSION_MSG_BUSY)
		return WEIR_FAIL(err, EBUSY, "the switch at %s is serving another generator", path);
	if (ret == 0 && weir_session_compare(&answer.parameters, &session->parameters, err) < 0)
		return -EINVAL;
	if (ret < 0 || answer.type != WEIR_SESSION_MSG_WELCOME || session->link_clock == NULL)
		return WEIR_FAIL(
			err, EPROTO,
			"the program that listens at %s is not this version of weir switch", path);
	session->link_address = answer.memif_address;
	peer->state = WEIR_SESSION_STATE_WELCOMED;
	return 0;
}

static int wait_to_join(struct weir_session *session, unsigned int patience_ms,
			const volatile sig_atomic_t *stop, struct weir_error *err)
{
	const uint64_t deadline_ms = weir_session_now_ms() + patience_ms;
	struct weir_session_peer *peer = &session->peers[session->peer_count++];
	int ret;

	peer->fd = -1;
	while ((ret = try_to_join(session, err)) == -EAGAIN) {
		if (stop != NULL && *stop)
			return WEIR_FAIL(err, EINTR, "interrupted while waiting for the switch");
		if (peer->fd < 0 && weir_session_now_ms() >= deadline_ms)
			return WEIR_FAIL(err, ETIMEDOUT,
					 "no switch appeared at %s within %g s; start weir switch "
					 "with the same lab, or keep both in one process: weir "
					 "run, or qualify --with-switch",
					 session->sockets.path, patience_ms / 1e3);
		if (weir_session_now_ms() >= deadline_ms + WELCOME_MS)
			return WEIR_FAIL(err, ETIMEDOUT, "the switch at %s does not answer",
					 session->sockets.path);
		wait_a_little(peer->fd);
	}
	return ret;
}

int weir_session_join(struct weir_session **session, const char *path, const char *lab_path,
		      const struct weir_session_parameters *parameters, unsigned int patience_ms,
		      const volatile sig_atomic_t *stop, struct weir_error *err)
{
	int ret = create(session, path, lab_path, parameters, err);

	if (ret == 0)
		ret = wait_to_join(*session, patience_ms, stop, err);
	return close_if_failed(session, ret);
}

char *weir_session_device(const struct weir_session *session, uint32_t link)
{
	/* memif uses the client's ring and buffer sizes for both directions. */
	return g_strdup_printf(
		"net_memif_link%u,role=%s,id=%u,rsize=%d,bsize=%u,socket-abstract=no,socket=%s",
		link, session->is_switch ? "server" : "client", link,
		__builtin_ctz(session->parameters.ring_slots),
		RTE_ALIGN_CEIL(session->parameters.max_frame_bytes, RTE_CACHE_LINE_SIZE),
		session->sockets.memif_address.sun_path);
}

static void release(const struct weir_session *session, struct weir_session_peer *peer)
{
	if (peer->state != WEIR_SESSION_STATE_DISCONNECTING)
		return;
	weir_session_notify(session, peer->fd, WEIR_SESSION_MSG_RELEASE, NULL);
	peer->state = WEIR_SESSION_STATE_DISCONNECTED;
}

enum weir_session_event weir_session_handle_message(struct weir_session *session,
						    struct weir_session_peer *peer,
						    struct weir_error *err)
{
	const enum weir_session_state state = peer->state;
	struct weir_session_message message;
	struct weir_link_sockets files = {0};
	int ret = peer->fd >= 0 ? weir_session_receive(peer->fd, &message, &files) : -EAGAIN;

	if (ret == 0 && message.type == WEIR_SESSION_MSG_CHANGED && !session->is_switch &&
	    files.count > 0)
		weir_session_read_description(session, files.fds[0]);
	if (ret == 0 && message.type == WEIR_SESSION_MSG_LINKS && peer->held.count == 0)
		peer->held = files;
	else
		weir_system_close_all(files.fds, files.count);
	if (ret == -EAGAIN)
		return WEIR_SESSION_QUIET;
	if (ret < 0) {
		weir_session_close_fd(&peer->fd);
		peer->state = WEIR_SESSION_STATE_ALONE;
		/* No event follows a DISCONNECT, or at a switch a peer that never joined. */
		if (state > WEIR_SESSION_STATE_JOINED ||
		    (session->is_switch && state < WEIR_SESSION_STATE_JOINED))
			return WEIR_SESSION_QUIET;
		weir_error_set(err, "the %s went away unexpectedly",
			       session->is_switch ? "generator" : "switch");
		return WEIR_SESSION_LOST;
	}
	if (message.type == WEIR_SESSION_MSG_PING) {
		weir_session_notify(session, peer->fd, WEIR_SESSION_MSG_PONG, NULL);
	} else if (message.type == WEIR_SESSION_MSG_PONG) {
		session->pinging = false;
		session->silence_ms = 0;
	} else if (message.type == WEIR_SESSION_MSG_LINKS && session->is_switch &&
		   state == WEIR_SESSION_STATE_WELCOMED) {
		peer->state = WEIR_SESSION_STATE_LINKING;
	} else if (message.type == WEIR_SESSION_MSG_LINKS && !session->is_switch &&
		   state == WEIR_SESSION_STATE_LINKING) {
		peer->state = WEIR_SESSION_STATE_JOINED;
		return WEIR_SESSION_JOINED;
	} else if (message.type == WEIR_SESSION_MSG_DISCONNECT &&
		   state <= WEIR_SESSION_STATE_JOINED) {
		peer->state = WEIR_SESSION_STATE_DISCONNECTING;
		if (state == WEIR_SESSION_STATE_JOINED || !session->is_switch)
			return WEIR_SESSION_DISCONNECTING;
		release(session, peer);
	}
	return WEIR_SESSION_QUIET;
}

static enum weir_session_event ping(struct weir_session *session, struct weir_error *err)
{
	struct weir_session_peer *peer = &session->peers[0];
	const uint64_t now_ms = weir_session_now_ms();

	if (session->pinging) {
		session->silence_ms += RTE_MIN(now_ms - session->polled_ms, (uint64_t)PING_MS);
	} else if (now_ms >= session->pinged_ms + PING_MS) {
		session->pinging =
			weir_session_notify(session, peer->fd, WEIR_SESSION_MSG_PING, NULL);
		session->pinged_ms = now_ms;
	}
	session->polled_ms = now_ms;
	if (session->silence_ms < SILENCE_MS)
		return WEIR_SESSION_QUIET;
	weir_session_close_fd(&peer->fd);
	peer->state = WEIR_SESSION_STATE_ALONE;
	weir_error_set(err, "the switch has not answered for %d s: it is stopped or hung",
		       SILENCE_MS / 1000);
	return WEIR_SESSION_LOST;
}

double weir_session_silence_s(const struct weir_session *session)
{
	return session->peers[0].state == WEIR_SESSION_STATE_JOINED
		       ? (double)session->silence_ms / 1e3
		       : 0;
}

enum weir_session_event weir_session_poll(struct weir_session *session, struct weir_error *err)
{
	if (session->is_switch)
		return weir_session_serve(session, err);

	struct weir_session_peer *peer = &session->peers[0];
	const enum weir_session_event event = weir_session_handle_message(session, peer, err);
	struct weir_link_sockets ours;

	if (event == WEIR_SESSION_QUIET && peer->state == WEIR_SESSION_STATE_JOINED)
		return ping(session, err);
	if (peer->state != WEIR_SESSION_STATE_WELCOMED)
		return event;
	weir_session_find_links(session, &ours);
	if (ours.count >= session->parameters.link_count - session->parameters.absent_links &&
	    weir_session_notify(session, peer->fd, WEIR_SESSION_MSG_LINKS, &ours))
		peer->state = WEIR_SESSION_STATE_LINKING;
	return event;
}

void weir_session_release(struct weir_session *session)
{
	for (unsigned int i = 0; i < session->peer_count; i++)
		release(session, &session->peers[i]);
}

static void await_release(struct weir_session_peer *peer, uint64_t deadline_ms)
{
	while (weir_session_now_ms() < deadline_ms) {
		struct weir_session_message message;
		int ret = weir_session_receive(peer->fd, &message, &peer->held);

		/* If both disconnect at once, each takes the other's DISCONNECT as RELEASE. */
		if (ret == -EAGAIN)
			wait_a_little(peer->fd);
		else if (ret < 0 || message.type == WEIR_SESSION_MSG_RELEASE ||
			 message.type == WEIR_SESSION_MSG_DISCONNECT)
			return;
	}
}

static bool is_present(const struct weir_session_peer *peer)
{
	return peer->state != WEIR_SESSION_STATE_ALONE &&
	       peer->state != WEIR_SESSION_STATE_DISCONNECTED;
}

void weir_session_disconnect(struct weir_session *session)
{
	const uint64_t deadline_ms = weir_session_now_ms() + WEIR_SESSION_REPLY_MS;
	struct weir_session_peer *const end = session->peers + session->peer_count;

	weir_session_release(session);
	for (const struct weir_session_peer *peer = session->peers; peer < end; peer++) {
		if (is_present(peer))
			weir_session_notify(session, peer->fd, WEIR_SESSION_MSG_DISCONNECT, NULL);
	}
	for (struct weir_session_peer *peer = session->peers; peer < end; peer++) {
		if (!is_present(peer))
			continue;
		await_release(peer, deadline_ms);
		peer->state = WEIR_SESSION_STATE_DISCONNECTED;
	}
}

void weir_session_close(struct weir_session *session)
{
	if (session == NULL)
		return;
	weir_session_sockets_close(&session->sockets);
	for (unsigned int i = 0; i < session->peer_count; i++) {
		struct weir_session_peer *peer = &session->peers[i];

		weir_system_close_all(peer->held.fds, peer->held.count);
		weir_session_close_fd(&peer->fd);
	}
	weir_session_close_fd(&session->caller.fd);
	weir_session_close_fd(&session->link_clock_fd);
	weir_session_close_fd(&session->description_fd);
	json_decref(session->switch_description);
	if (session->link_clock != NULL)
		munmap(session->link_clock, sizeof(*session->link_clock));
	free(session);
}
