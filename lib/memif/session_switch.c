/* SPDX-License-Identifier: BSD-3-Clause */
/* The switch's side of a meeting. The processes of one generator join as one, and leave as one. */
#include <sys/socket.h>

#include "memif/session_state.h"
#include "os/system.h"

/* A generator that was killed takes a moment to die, and the next is not refused meanwhile. */
#define DYING_MS 500

static bool is_alone(const struct weir_meeting *meeting)
{
	for (unsigned int i = 0; i < meeting->party_count; i++) {
		if (meeting->parties[i].fd >= 0)
			return false;
	}
	return true;
}

/* Lets memif see that the last generator has gone. True once it has closed that one's links. */
static bool drop_links(struct weir_meeting *meeting)
{
	struct weir_link_sockets ours;

	while (meeting->party_count > 0) {
		const struct weir_link_sockets *held =
			&meeting->parties[--meeting->party_count].held;

		weir_system_close_all(held->fds, held->count);
	}
	meeting->leaving = false;
	weir_meeting_find_links(meeting, &ours);
	return ours.count == 0;
}

static bool is_expected(const struct weir_meeting *meeting)
{
	const struct weir_meeting_caller *caller = &meeting->caller;

	return caller->heard == 0 && caller->hello.terms.team != 0 &&
	       caller->hello.terms.team == meeting->team && !meeting->joined &&
	       meeting->party_count < RTE_MAX_ETHPORTS;
}

static enum weir_meeting_event answer_caller(struct weir_meeting *meeting, struct weir_error *err)
{
	struct weir_meeting_caller *caller = &meeting->caller;
	const struct weir_meeting_terms *terms = &caller->hello.terms;
	enum weir_meeting_word answer = WEIR_WORD_DIFFERENT;

	if (caller->heard < 0 || caller->hello.word != WEIR_WORD_HELLO) {
		weir_error_set(err, "the caller is not this version of weir gen");
	} else if (!is_alone(meeting) && !is_expected(meeting)) {
		weir_error_set(err, "another generator is being served");
		answer = WEIR_WORD_BUSY;
	} else if (weir_meeting_compare(&meeting->terms, terms, err) == 0) {
		const struct weir_link_sockets files = {
			{meeting->link_clock_fd, meeting->description_fd},
			meeting->description_fd >= 0 ? 2 : 1};

		weir_meeting_say(meeting, caller->fd, WEIR_WORD_WELCOME, &files);
		meeting->team = terms->team;
		meeting->parties[meeting->party_count++] = (struct weir_meeting_party){
			.fd = caller->fd,
			.stage = WEIR_STAGE_WELCOMED,
			.links = terms->link_count - terms->absent_links,
		};
		caller->fd = -1;
		return WEIR_MEETING_QUIET;
	}
	weir_meeting_say(meeting, caller->fd, answer, NULL);
	weir_meeting_hang_up(&caller->fd);
	return WEIR_MEETING_REFUSED;
}

static enum weir_meeting_event serve_callers(struct weir_meeting *meeting, struct weir_error *err)
{
	struct weir_meeting_caller *caller = &meeting->caller;

	if (caller->fd < 0)
		*caller = (struct weir_meeting_caller){
			.fd = accept4(meeting->place.listener, NULL, NULL,
				      SOCK_NONBLOCK | SOCK_CLOEXEC),
			.called_ms = weir_meeting_now_ms(),
			.heard = -EAGAIN,
		};
	if (caller->fd < 0)
		return WEIR_MEETING_QUIET;

	const uint64_t waited_ms = weir_meeting_now_ms() - caller->called_ms;

	if (caller->heard == -EAGAIN)
		caller->heard = weir_meeting_receive(caller->fd, &caller->hello, NULL);
	/* Such as another switch, finding out whether this one is alive. */
	if (caller->heard == -EPIPE ||
	    (caller->heard == -EAGAIN && waited_ms >= WEIR_MEETING_REPLY_MS))
		weir_meeting_hang_up(&caller->fd);
	if (caller->fd < 0 || caller->heard == -EAGAIN)
		return WEIR_MEETING_QUIET;
	/* One who comes while the last generator is leaving waits for its links to be free. */
	if (is_alone(meeting) ? !drop_links(meeting)
			      : !is_expected(meeting) && (meeting->leaving || waited_ms < DYING_MS))
		return WEIR_MEETING_QUIET;
	return answer_caller(meeting, err);
}

/* Sends our links' sockets to every party, once each has sent its own and memif has them all. */
static bool offer_links(struct weir_meeting *meeting)
{
	struct weir_link_sockets ours;
	uint32_t links = 0;

	for (unsigned int i = 0; i < meeting->party_count; i++) {
		if (meeting->parties[i].stage != WEIR_STAGE_LINKING)
			return false;
		links += meeting->parties[i].links;
	}
	if (meeting->party_count == 0 || links < meeting->terms.link_count)
		return false;
	weir_meeting_find_links(meeting, &ours);
	if (ours.count < links)
		return false;
	for (unsigned int i = 0; i < meeting->party_count; i++) {
		weir_meeting_say(meeting, meeting->parties[i].fd, WEIR_WORD_LINKS, &ours);
		meeting->parties[i].stage = WEIR_STAGE_JOINED;
	}
	return true;
}

enum weir_meeting_event weir_meeting_serve(struct weir_meeting *meeting, struct weir_error *err)
{
	for (unsigned int i = 0; i < meeting->party_count; i++) {
		struct weir_meeting_party *party = &meeting->parties[i];
		const enum weir_meeting_event event = weir_meeting_hear(meeting, party, err);

		meeting->leaving |= party->fd < 0 || party->stage > WEIR_STAGE_JOINED;
		if (event == WEIR_MEETING_QUIET)
			continue;
		if (meeting->joined) {
			meeting->joined = false;
			return event;
		}
		/* The links have not been polled since the first of them left. */
		weir_meeting_release(meeting);
	}
	if (offer_links(meeting)) {
		meeting->joined = true;
		return WEIR_MEETING_JOINED;
	}
	return serve_callers(meeting, err);
}
