/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two sides of a meeting share. */
#pragma once

#include "memif/session_message.h"
#include "memif/session_sockets.h"

/* For what a healthy peer says at once. */
#define WEIR_MEETING_REPLY_MS 2000

enum weir_meeting_stage {
	WEIR_STAGE_ALONE,
	WEIR_STAGE_WELCOMED, /* the generator is opening its links */
	WEIR_STAGE_LINKING, /* the generator has sent its sockets, and the switch has not */
	WEIR_STAGE_JOINED,
	WEIR_STAGE_PARTING, /* the other side awaits our release */
	WEIR_STAGE_PARTED, /* the connection lasts until the other side has closed its links */
};

/* A process of the other side. */
struct weir_meeting_party {
	int fd;
	enum weir_meeting_stage stage;
	uint32_t links;
	/* Its own, kept open so that memif does not notice if it dies. */
	struct weir_link_sockets held;
};

/* A connection to the switch that has had no answer yet. */
struct weir_meeting_caller {
	int fd;
	uint64_t called_ms;
	int heard; /* what weir_meeting_receive() made of its first words */
	struct weir_meeting_message hello;
};

struct weir_meeting {
	struct weir_meeting_terms terms;
	struct weir_meeting_place place;
	bool is_switch;
	struct weir_link_clock *link_clock; /* mapped, or NULL */
	int link_clock_fd; /* the switch's, which it sends with each WEIR_WORD_WELCOME; or -1 */
	int description_fd; /* likewise */
	json_t *switch_description; /* as a generator has read it, or NULL */
	/* The switch's name for memif's socket, which both ends of a link report. */
	struct sockaddr_un link_address;
	/* A generator has one. A switch has each process of its generator, until all have gone. */
	struct weir_meeting_party parties[RTE_MAX_ETHPORTS];
	unsigned int party_count;
	/* The generator's. */
	bool pinging;
	uint64_t pinged_ms;
	uint64_t polled_ms;
	uint64_t silence_ms; /* since the ping, less our own stalls */
	/* The rest is the switch's. */
	uint64_t team;
	bool joined; /* all of them have, and none has left */
	bool leaving; /* one of them has */
	struct weir_meeting_caller caller;
};

/* meeting.c */
uint64_t weir_meeting_now_ms(void);
void weir_meeting_hang_up(int *fd);
bool weir_meeting_say(const struct weir_meeting *meeting, int fd, enum weir_meeting_word word,
		      const struct weir_link_sockets *sockets);
/* The sockets of the links that memif has connected. */
void weir_meeting_find_links(const struct weir_meeting *meeting, struct weir_link_sockets *ours);
/* Takes a party's next word, and tells only of a party that had joined or, to a generator, of any.
 */
enum weir_meeting_event weir_meeting_hear(struct weir_meeting *meeting,
					  struct weir_meeting_party *party, struct weir_error *err);

/* meeting_files.c */
int weir_meeting_create_link_clock(struct weir_meeting *meeting, struct weir_error *err);
int weir_meeting_map_link_clock(struct weir_meeting *meeting, int fd, struct weir_error *err);
void weir_meeting_read_description(struct weir_meeting *meeting, int fd);

/* meeting_switch.c */
enum weir_meeting_event weir_meeting_serve(struct weir_meeting *meeting, struct weir_error *err);
