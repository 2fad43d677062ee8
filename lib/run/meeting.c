/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/meeting.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include <rte_common.h>

#include "run/meeting_message.h"
#include "run/meeting_place.h"
#include "run/system.h"

#define RETRY_MS 10
/* For what a healthy peer says at once. */
#define REPLY_MS 2000
/* A generator that was killed takes a moment to die, and the next is not refused meanwhile. */
#define DYING_MS 500
/* A switch that is listening may still be starting DPDK. */
#define WELCOME_MS 30000

enum stage {
	STAGE_ALONE,
	STAGE_WELCOMED, /* the generator is opening its links */
	STAGE_LINKING, /* the generator has sent its sockets, and the switch has not */
	STAGE_JOINED,
	STAGE_PARTING, /* the other side awaits our release */
	STAGE_PARTED, /* the connection lasts until the other side has closed its links */
};

struct weir_meeting {
	struct weir_meeting_terms terms;
	struct weir_meeting_place place;
	bool is_switch;
	enum stage stage;
	int peer;
	/* The switch's name for memif's socket, which both ends of a link report. */
	struct sockaddr_un link_address;
	/* The other side's, kept open so that memif does not notice if that side dies. */
	struct weir_link_sockets held;
	/* A connection to the switch that has had no answer yet. */
	int caller;
	uint64_t called_ms;
};

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Returns early if `fd`, which may be -1, has something to read. */
static void wait_a_little(int fd)
{
	poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, RETRY_MS);
}

static void hang_up(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static bool say(const struct weir_meeting *meeting, int fd, enum weir_meeting_word word,
		const struct weir_link_sockets *sockets)
{
	struct weir_meeting_message message;

	memset(&message, 0, sizeof(message));
	message.word = word;
	message.terms = meeting->terms;
	message.memif_address = meeting->place.memif_address;
	return weir_meeting_send(fd, &message, sockets);
}

static bool is_our_link(int fd, const void *context)
{
	const struct weir_meeting *meeting = context;
	struct sockaddr_un ours = {0};
	struct sockaddr_un theirs = {0};

	if (getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof(ours)}) != 0 ||
	    getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof(theirs)}) != 0)
		return false;
	return ours.sun_family == AF_UNIX &&
	       strncmp(meeting->is_switch ? ours.sun_path : theirs.sun_path,
		       meeting->link_address.sun_path, sizeof(ours.sun_path)) == 0;
}

/* Sends our links' sockets to the other side, if memif has opened them all. */
static bool offer_links(const struct weir_meeting *meeting)
{
	struct weir_link_sockets ours;

	ours.count = weir_system_find_sockets(is_our_link, meeting, ours.fds, RTE_MAX_ETHPORTS);
	return ours.count >= meeting->terms.link_count &&
	       say(meeting, meeting->peer, WEIR_WORD_LINKS, &ours);
}

/* Lets memif see that the last peer has gone. True once it has closed that peer's links. */
static bool drop_links(struct weir_meeting *meeting)
{
	int fd;

	weir_system_close_all(meeting->held.fds, meeting->held.count);
	meeting->held.count = 0;
	return weir_system_find_sockets(is_our_link, meeting, &fd, 1) == 0;
}

static int create(struct weir_meeting **meeting, const char *path, const char *lab_path,
		  const struct weir_meeting_terms *terms, struct weir_error *err)
{
	*meeting = NULL;
	if (terms->link_count > RTE_MAX_ETHPORTS)
		return WEIR_FAIL(
			err, ENOSPC,
			"the lab has %u links between switches and hosts, and this build of "
			"DPDK allows %d between two processes; use weir run or weir sim",
			terms->link_count, RTE_MAX_ETHPORTS);
	*meeting = malloc(sizeof(**meeting));
	if (*meeting == NULL)
		return WEIR_NO_MEMORY(err);
	**meeting = (struct weir_meeting){.terms = *terms, .peer = -1, .caller = -1};
	return weir_meeting_place_open(&(*meeting)->place, path, lab_path, err);
}

static int close_if_failed(struct weir_meeting **meeting, int ret)
{
	if (ret < 0) {
		weir_meeting_close(*meeting);
		*meeting = NULL;
	}
	return ret;
}

int weir_meeting_host(struct weir_meeting **meeting, const char *path, const char *lab_path,
		      const struct weir_meeting_terms *terms, struct weir_error *err)
{
	int ret = create(meeting, path, lab_path, terms, err);

	if (ret == 0) {
		(*meeting)->is_switch = true;
		(*meeting)->link_address = (*meeting)->place.memif_address;
		ret = weir_meeting_place_listen(&(*meeting)->place, err);
	}
	return close_if_failed(meeting, ret);
}

/* One step of joining. -EAGAIN asks for another. */
static int try_to_join(struct weir_meeting *meeting, struct weir_error *err)
{
	const char *path = meeting->place.path;
	struct weir_meeting_message answer;

	if (meeting->peer < 0) {
		int fd = weir_meeting_place_connect(&meeting->place, err);

		if (fd < 0)
			return fd;
		meeting->peer = fd;
		say(meeting, fd, WEIR_WORD_HELLO, NULL);
	}

	int ret = weir_meeting_receive(meeting->peer, &answer, NULL);

	if (ret == -EPIPE)
		hang_up(&meeting->peer);
	if (ret == -EPIPE || ret == -EAGAIN)
		return -EAGAIN;
	if (ret == 0 && answer.word == WEIR_WORD_BUSY)
		return WEIR_FAIL(err, EBUSY, "the switch at %s is serving another generator", path);
	if (ret == 0 && weir_meeting_compare(&answer.terms, &meeting->terms, err) < 0)
		return -EINVAL;
	if (ret < 0 || answer.word != WEIR_WORD_WELCOME)
		return WEIR_FAIL(err, EPROTO,
				 "what listens at %s is not this version of weir switch", path);
	meeting->link_address = answer.memif_address;
	meeting->stage = STAGE_WELCOMED;
	return 0;
}

static int wait_to_join(struct weir_meeting *meeting, unsigned int patience_ms,
			const volatile sig_atomic_t *stop, struct weir_error *err)
{
	const uint64_t deadline_ms = now_ms() + patience_ms;
	int ret;

	while ((ret = try_to_join(meeting, err)) == -EAGAIN) {
		if (stop != NULL && *stop)
			return WEIR_FAIL(err, EINTR, "interrupted while waiting for the switch");
		if (meeting->peer < 0 && now_ms() >= deadline_ms)
			return WEIR_FAIL(
				err, ETIMEDOUT,
				"no switch came to %s in %g s; start weir switch with the same "
				"lab, or use weir run",
				meeting->place.path, patience_ms / 1e3);
		if (now_ms() >= deadline_ms + WELCOME_MS)
			return WEIR_FAIL(err, ETIMEDOUT, "the switch at %s does not answer",
					 meeting->place.path);
		wait_a_little(meeting->peer);
	}
	return ret;
}

int weir_meeting_join(struct weir_meeting **meeting, const char *path, const char *lab_path,
		      const struct weir_meeting_terms *terms, unsigned int patience_ms,
		      const volatile sig_atomic_t *stop, struct weir_error *err)
{
	int ret = create(meeting, path, lab_path, terms, err);

	if (ret == 0)
		ret = wait_to_join(*meeting, patience_ms, stop, err);
	return close_if_failed(meeting, ret);
}

char *weir_meeting_device(const struct weir_meeting *meeting, uint32_t link)
{
	char *name;

	/* The client's sizes hold for both directions. */
	if (asprintf(
		    &name,
		    "net_memif_link%u,role=%s,id=%u,rsize=%d,bsize=%u,socket-abstract=no,socket=%s",
		    link, meeting->is_switch ? "server" : "client", link,
		    __builtin_ctz(meeting->terms.ring_slots),
		    RTE_ALIGN_CEIL(meeting->terms.max_frame_bytes, RTE_CACHE_LINE_SIZE),
		    meeting->place.memif_address.sun_path) < 0)
		return NULL;
	return name;
}

static enum weir_meeting_event hear_peer(struct weir_meeting *meeting, struct weir_error *err)
{
	const enum stage stage = meeting->stage;
	struct weir_meeting_message message;
	int ret = weir_meeting_receive(meeting->peer, &message, &meeting->held);

	if (ret == -EAGAIN)
		return WEIR_MEETING_QUIET;
	if (ret < 0) {
		hang_up(&meeting->peer);
		meeting->stage = STAGE_ALONE;
		/* A switch has not heard of a generator that had yet to join. */
		if (stage > STAGE_JOINED || (meeting->is_switch && stage < STAGE_JOINED))
			return WEIR_MEETING_QUIET;
		weir_error_set(err, "the %s went away without a word",
			       meeting->is_switch ? "generator" : "switch");
		return WEIR_MEETING_LOST;
	}
	if (message.word == WEIR_WORD_LINKS && meeting->is_switch && stage == STAGE_WELCOMED) {
		meeting->stage = STAGE_LINKING;
	} else if (message.word == WEIR_WORD_LINKS && !meeting->is_switch &&
		   stage == STAGE_LINKING) {
		meeting->stage = STAGE_JOINED;
		return WEIR_MEETING_JOINED;
	} else if (message.word == WEIR_WORD_PART && stage <= STAGE_JOINED) {
		meeting->stage = STAGE_PARTING;
		if (stage == STAGE_JOINED || !meeting->is_switch)
			return WEIR_MEETING_PARTING;
		weir_meeting_release(meeting);
	}
	return WEIR_MEETING_QUIET;
}

static enum weir_meeting_event answer_caller(struct weir_meeting *meeting, struct weir_error *err)
{
	struct weir_meeting_message hello;
	int ret = weir_meeting_receive(meeting->caller, &hello, NULL);
	enum weir_meeting_word answer = WEIR_WORD_DIFFERENT;

	if (ret == -EAGAIN && now_ms() < meeting->called_ms + REPLY_MS)
		return WEIR_MEETING_QUIET;
	/* Such as another switch, finding out whether this one is alive. */
	if (ret == -EAGAIN || ret == -EPIPE) {
		hang_up(&meeting->caller);
		return WEIR_MEETING_QUIET;
	}
	if (ret < 0 || hello.word != WEIR_WORD_HELLO) {
		weir_error_set(err, "the caller is not this version of weir gen");
	} else if (meeting->peer >= 0) {
		weir_error_set(err, "another generator is being served");
		answer = WEIR_WORD_BUSY;
	} else if (weir_meeting_compare(&meeting->terms, &hello.terms, err) == 0) {
		say(meeting, meeting->caller, WEIR_WORD_WELCOME, NULL);
		meeting->peer = meeting->caller;
		meeting->caller = -1;
		meeting->stage = STAGE_WELCOMED;
		return WEIR_MEETING_QUIET;
	}
	say(meeting, meeting->caller, answer, NULL);
	hang_up(&meeting->caller);
	return WEIR_MEETING_REFUSED;
}

static enum weir_meeting_event serve_callers(struct weir_meeting *meeting, struct weir_error *err)
{
	if (meeting->caller < 0) {
		meeting->caller =
			accept4(meeting->place.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		meeting->called_ms = now_ms();
	}
	/* One who comes while the last generator is leaving waits for its links to be free. */
	if (meeting->caller < 0 || meeting->stage > STAGE_JOINED ||
	    (meeting->stage == STAGE_ALONE && !drop_links(meeting)))
		return WEIR_MEETING_QUIET;
	if (meeting->peer >= 0 && now_ms() < meeting->called_ms + DYING_MS)
		return WEIR_MEETING_QUIET;
	return answer_caller(meeting, err);
}

enum weir_meeting_event weir_meeting_poll(struct weir_meeting *meeting, struct weir_error *err)
{
	enum weir_meeting_event event =
		meeting->peer >= 0 ? hear_peer(meeting, err) : WEIR_MEETING_QUIET;

	if (event != WEIR_MEETING_QUIET)
		return event;
	if (!meeting->is_switch) {
		if (meeting->stage == STAGE_WELCOMED && offer_links(meeting))
			meeting->stage = STAGE_LINKING;
		return WEIR_MEETING_QUIET;
	}
	if (meeting->stage == STAGE_LINKING && offer_links(meeting)) {
		meeting->stage = STAGE_JOINED;
		return WEIR_MEETING_JOINED;
	}
	return serve_callers(meeting, err);
}

void weir_meeting_release(struct weir_meeting *meeting)
{
	if (meeting->stage != STAGE_PARTING)
		return;
	say(meeting, meeting->peer, WEIR_WORD_RELEASE, NULL);
	meeting->stage = STAGE_PARTED;
}

void weir_meeting_part(struct weir_meeting *meeting)
{
	const uint64_t deadline_ms = now_ms() + REPLY_MS;

	weir_meeting_release(meeting);
	if (meeting->stage == STAGE_ALONE || meeting->stage == STAGE_PARTED)
		return;
	meeting->stage = STAGE_PARTED;
	say(meeting, meeting->peer, WEIR_WORD_PART, NULL);
	while (now_ms() < deadline_ms) {
		struct weir_meeting_message message;
		int ret = weir_meeting_receive(meeting->peer, &message, &meeting->held);

		/* If both part at once, each one's word is the other's release. */
		if (ret == -EAGAIN)
			wait_a_little(meeting->peer);
		else if (ret < 0 || message.word == WEIR_WORD_RELEASE ||
			 message.word == WEIR_WORD_PART)
			return;
	}
}

void weir_meeting_close(struct weir_meeting *meeting)
{
	if (meeting == NULL)
		return;
	weir_meeting_place_close(&meeting->place);
	weir_system_close_all(meeting->held.fds, meeting->held.count);
	hang_up(&meeting->peer);
	hang_up(&meeting->caller);
	free(meeting);
}
