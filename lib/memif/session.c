/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif/session.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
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

uint64_t weir_meeting_now_ms(void)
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

void weir_meeting_hang_up(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

bool weir_meeting_say(const struct weir_meeting *meeting, int fd, enum weir_meeting_word word,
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

void weir_meeting_find_links(const struct weir_meeting *meeting, struct weir_link_sockets *ours)
{
	ours->count = weir_system_find_sockets(is_our_link, meeting, ours->fds, RTE_MAX_ETHPORTS);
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
	*meeting = calloc(1, sizeof(**meeting));
	if (*meeting == NULL)
		return WEIR_NO_MEMORY(err);
	(*meeting)->terms = *terms;
	(*meeting)->caller.fd = (*meeting)->link_clock_fd = (*meeting)->description_fd = -1;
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
		ret = weir_meeting_create_link_clock(*meeting, err)
			      ?: weir_meeting_place_listen(&(*meeting)->place, err);
	}
	return close_if_failed(meeting, ret);
}

/* One step of joining. -EAGAIN asks for another. */
static int try_to_join(struct weir_meeting *meeting, struct weir_error *err)
{
	struct weir_meeting_party *party = &meeting->parties[0];
	const char *path = meeting->place.path;
	struct weir_meeting_message answer;

	if (party->fd < 0) {
		int fd = weir_meeting_place_connect(&meeting->place, err);

		if (fd < 0)
			return fd;
		party->fd = fd;
		weir_meeting_say(meeting, fd, WEIR_WORD_HELLO, NULL);
	}

	struct weir_link_sockets files = {0};
	int ret = weir_meeting_receive(party->fd, &answer, &files);
	const int mapped =
		files.count > 0 ? weir_meeting_map_link_clock(meeting, files.fds[0], err) : 0;

	if (files.count > 1)
		weir_meeting_read_description(meeting, files.fds[1]);
	weir_system_close_all(files.fds, files.count);
	if (mapped != 0)
		return mapped;
	if (ret == -EPIPE)
		weir_meeting_hang_up(&party->fd);
	if (ret == -EPIPE || ret == -EAGAIN)
		return -EAGAIN;
	if (ret == 0 && answer.word == WEIR_WORD_BUSY)
		return WEIR_FAIL(err, EBUSY, "the switch at %s is serving another generator", path);
	if (ret == 0 && weir_meeting_compare(&answer.terms, &meeting->terms, err) < 0)
		return -EINVAL;
	if (ret < 0 || answer.word != WEIR_WORD_WELCOME || meeting->link_clock == NULL)
		return WEIR_FAIL(err, EPROTO,
				 "what listens at %s is not this version of weir switch", path);
	meeting->link_address = answer.memif_address;
	party->stage = WEIR_STAGE_WELCOMED;
	return 0;
}

static int wait_to_join(struct weir_meeting *meeting, unsigned int patience_ms,
			const volatile sig_atomic_t *stop, struct weir_error *err)
{
	const uint64_t deadline_ms = weir_meeting_now_ms() + patience_ms;
	struct weir_meeting_party *party = &meeting->parties[meeting->party_count++];
	int ret;

	party->fd = -1;
	while ((ret = try_to_join(meeting, err)) == -EAGAIN) {
		if (stop != NULL && *stop)
			return WEIR_FAIL(err, EINTR, "interrupted while waiting for the switch");
		if (party->fd < 0 && weir_meeting_now_ms() >= deadline_ms)
			return WEIR_FAIL(
				err, ETIMEDOUT,
				"no switch came to %s in %g s; start weir switch with the same "
				"lab, or keep both in one process: weir run, or qualify "
				"--with-switch",
				meeting->place.path, patience_ms / 1e3);
		if (weir_meeting_now_ms() >= deadline_ms + WELCOME_MS)
			return WEIR_FAIL(err, ETIMEDOUT, "the switch at %s does not answer",
					 meeting->place.path);
		wait_a_little(party->fd);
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

static void release(const struct weir_meeting *meeting, struct weir_meeting_party *party)
{
	if (party->stage != WEIR_STAGE_PARTING)
		return;
	weir_meeting_say(meeting, party->fd, WEIR_WORD_RELEASE, NULL);
	party->stage = WEIR_STAGE_PARTED;
}

enum weir_meeting_event weir_meeting_hear(struct weir_meeting *meeting,
					  struct weir_meeting_party *party, struct weir_error *err)
{
	const enum weir_meeting_stage stage = party->stage;
	struct weir_meeting_message message;
	struct weir_link_sockets files = {0};
	int ret = party->fd >= 0 ? weir_meeting_receive(party->fd, &message, &files) : -EAGAIN;

	if (ret == 0 && message.word == WEIR_WORD_CHANGED && !meeting->is_switch && files.count > 0)
		weir_meeting_read_description(meeting, files.fds[0]);
	if (ret == 0 && message.word == WEIR_WORD_LINKS && party->held.count == 0)
		party->held = files;
	else
		weir_system_close_all(files.fds, files.count);
	if (ret == -EAGAIN)
		return WEIR_MEETING_QUIET;
	if (ret < 0) {
		weir_meeting_hang_up(&party->fd);
		party->stage = WEIR_STAGE_ALONE;
		/* A switch has not heard of a generator that had yet to join. */
		if (stage > WEIR_STAGE_JOINED || (meeting->is_switch && stage < WEIR_STAGE_JOINED))
			return WEIR_MEETING_QUIET;
		weir_error_set(err, "the %s went away without a word",
			       meeting->is_switch ? "generator" : "switch");
		return WEIR_MEETING_LOST;
	}
	if (message.word == WEIR_WORD_PING) {
		weir_meeting_say(meeting, party->fd, WEIR_WORD_PONG, NULL);
	} else if (message.word == WEIR_WORD_PONG) {
		meeting->pinging = false;
		meeting->silence_ms = 0;
	} else if (message.word == WEIR_WORD_LINKS && meeting->is_switch &&
		   stage == WEIR_STAGE_WELCOMED) {
		party->stage = WEIR_STAGE_LINKING;
	} else if (message.word == WEIR_WORD_LINKS && !meeting->is_switch &&
		   stage == WEIR_STAGE_LINKING) {
		party->stage = WEIR_STAGE_JOINED;
		return WEIR_MEETING_JOINED;
	} else if (message.word == WEIR_WORD_PART && stage <= WEIR_STAGE_JOINED) {
		party->stage = WEIR_STAGE_PARTING;
		if (stage == WEIR_STAGE_JOINED || !meeting->is_switch)
			return WEIR_MEETING_PARTING;
		release(meeting, party);
	}
	return WEIR_MEETING_QUIET;
}

static enum weir_meeting_event ping(struct weir_meeting *meeting, struct weir_error *err)
{
	struct weir_meeting_party *party = &meeting->parties[0];
	const uint64_t now_ms = weir_meeting_now_ms();

	if (meeting->pinging) {
		meeting->silence_ms += RTE_MIN(now_ms - meeting->polled_ms, (uint64_t)PING_MS);
	} else if (now_ms >= meeting->pinged_ms + PING_MS) {
		meeting->pinging = weir_meeting_say(meeting, party->fd, WEIR_WORD_PING, NULL);
		meeting->pinged_ms = now_ms;
	}
	meeting->polled_ms = now_ms;
	if (meeting->silence_ms < SILENCE_MS)
		return WEIR_MEETING_QUIET;
	weir_meeting_hang_up(&party->fd);
	party->stage = WEIR_STAGE_ALONE;
	weir_error_set(err, "the switch has not answered for %d s: it is stopped or hung",
		       SILENCE_MS / 1000);
	return WEIR_MEETING_LOST;
}

double weir_meeting_silence_s(const struct weir_meeting *meeting)
{
	return meeting->parties[0].stage == WEIR_STAGE_JOINED ? (double)meeting->silence_ms / 1e3
							      : 0;
}

enum weir_meeting_event weir_meeting_poll(struct weir_meeting *meeting, struct weir_error *err)
{
	if (meeting->is_switch)
		return weir_meeting_serve(meeting, err);

	struct weir_meeting_party *party = &meeting->parties[0];
	const enum weir_meeting_event event = weir_meeting_hear(meeting, party, err);
	struct weir_link_sockets ours;

	if (event == WEIR_MEETING_QUIET && party->stage == WEIR_STAGE_JOINED)
		return ping(meeting, err);
	if (party->stage != WEIR_STAGE_WELCOMED)
		return event;
	weir_meeting_find_links(meeting, &ours);
	if (ours.count >= meeting->terms.link_count - meeting->terms.absent_links &&
	    weir_meeting_say(meeting, party->fd, WEIR_WORD_LINKS, &ours))
		party->stage = WEIR_STAGE_LINKING;
	return event;
}

void weir_meeting_release(struct weir_meeting *meeting)
{
	for (unsigned int i = 0; i < meeting->party_count; i++)
		release(meeting, &meeting->parties[i]);
}

static void await_release(struct weir_meeting_party *party, uint64_t deadline_ms)
{
	while (weir_meeting_now_ms() < deadline_ms) {
		struct weir_meeting_message message;
		int ret = weir_meeting_receive(party->fd, &message, &party->held);

		/* If both part at once, each one's word is the other's release. */
		if (ret == -EAGAIN)
			wait_a_little(party->fd);
		else if (ret < 0 || message.word == WEIR_WORD_RELEASE ||
			 message.word == WEIR_WORD_PART)
			return;
	}
}

static bool is_present(const struct weir_meeting_party *party)
{
	return party->stage != WEIR_STAGE_ALONE && party->stage != WEIR_STAGE_PARTED;
}

void weir_meeting_part(struct weir_meeting *meeting)
{
	const uint64_t deadline_ms = weir_meeting_now_ms() + WEIR_MEETING_REPLY_MS;
	struct weir_meeting_party *const end = meeting->parties + meeting->party_count;

	weir_meeting_release(meeting);
	for (const struct weir_meeting_party *party = meeting->parties; party < end; party++) {
		if (is_present(party))
			weir_meeting_say(meeting, party->fd, WEIR_WORD_PART, NULL);
	}
	for (struct weir_meeting_party *party = meeting->parties; party < end; party++) {
		if (!is_present(party))
			continue;
		await_release(party, deadline_ms);
		party->stage = WEIR_STAGE_PARTED;
	}
}

void weir_meeting_close(struct weir_meeting *meeting)
{
	if (meeting == NULL)
		return;
	weir_meeting_place_close(&meeting->place);
	for (unsigned int i = 0; i < meeting->party_count; i++) {
		struct weir_meeting_party *party = &meeting->parties[i];

		weir_system_close_all(party->held.fds, party->held.count);
		weir_meeting_hang_up(&party->fd);
	}
	weir_meeting_hang_up(&meeting->caller.fd);
	weir_meeting_hang_up(&meeting->link_clock_fd);
	weir_meeting_hang_up(&meeting->description_fd);
	json_decref(meeting->switch_description);
	if (meeting->link_clock != NULL)
		munmap(meeting->link_clock, sizeof(*meeting->link_clock));
	free(meeting);
}
