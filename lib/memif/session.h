/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control connection between `weir switch` and `weir gen`, whose frames cross by memif. It lets
 * them start in either order, refuse parameters that differ, and disconnect in order. That matters
 * because DPDK's memif unmaps its rings on a disconnect, even while a worker polls them.
 *
 * A killed process cannot disconnect in order. So each side holds a duplicate of the other's memif
 * sockets, and memif sees no disconnect until we close those: when the next generator connects, or
 * at our own exit. So a memif link that is up does not show that the other side is alive. Workers
 * may poll the links only from WEIR_SESSION_JOINED until the poll after WEIR_SESSION_DISCONNECTING
 * or WEIR_SESSION_LOST. Main thread only.
 */
#pragma once

#include <jansson.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "memif/link_clock.h"

struct weir_session_parameters {
	double slowdown;
	uint32_t ring_slots;
	uint32_t max_frame_bytes;
	uint32_t link_count;
	uint64_t links_digest; /* of the links, and of what the hosts rely on in the switches */
	bool lockstep;
	/* Of a generator that is several processes, each of which joins the switch by itself. */
	uint64_t comm; /* weir_comm_id(), which is the same in all of them; otherwise 0 */
	uint32_t absent_links; /* how many of `link_count` belong to the other processes */
};

enum weir_session_event {
	WEIR_SESSION_QUIET, /* nothing has happened */
	WEIR_SESSION_JOINED, /* either side: the links may be polled, and are up or about to be */
	WEIR_SESSION_REFUSED, /* switch: a generator was refused, and `err` says why */
	WEIR_SESSION_DISCONNECTING, /* stop polling the links, then call weir_session_release() */
	WEIR_SESSION_LOST, /* the other side has died or hung: stop polling the links */
};

struct weir_session;

/*
 * For the switch. It replaces a stale socket, but not one that a live switch holds. It serves any
 * number of generators, one after another. A generator of several processes has joined when all of
 * them have, and has left when any has. Open the memif devices before the first poll.
 *
 * If `path` is NULL, here or below, it is derived from the lab's path, in a private folder.
 */
int weir_session_listen(struct weir_session **session, const char *path, const char *lab_path,
			const struct weir_session_parameters *parameters, struct weir_error *err);
/*
 * The generator's side: waits `patience_ms` for a switch. Returns -EINTR once *stop is set. Then
 * open the memif devices, and poll until WEIR_SESSION_JOINED.
 */
int weir_session_join(struct weir_session **session, const char *path, const char *lab_path,
		      const struct weir_session_parameters *parameters, unsigned int patience_ms,
		      const volatile sig_atomic_t *stop, struct weir_error *err);

/* The memif device of link number `link`, for weir_device_open(). The caller frees it. */
char *weir_session_device(const struct weir_session *session, uint32_t link);

/* For the switch: sends a JSON object about its lab to the present generator, and to later ones. */
int weir_session_describe_switch(struct weir_session *session, const json_t *description,
				 struct weir_error *err);
/*
 * For a generator: a borrowed reference to the switch's latest description, or NULL. Its key
 * `changes` counts the descriptions that came after the first.
 */
json_t *weir_session_switch_description(const struct weir_session *session);

/* The memory that both sides share. It lasts until the session is closed. */
struct weir_link_clock *weir_session_link_clock(const struct weir_session *session);

/* Never blocks for long, whatever the other side does. */
enum weir_session_event weir_session_poll(struct weir_session *session, struct weir_error *err);
/* For a generator: how long its ping has gone unanswered. Too long is WEIR_SESSION_LOST. */
double weir_session_silence_s(const struct weir_session *session);
/* Answers WEIR_SESSION_DISCONNECTING: tells the other side that it may close its links. */
void weir_session_release(struct weir_session *session);
/* Call after our workers stop and before our links close: waits briefly for the other's release. */
void weir_session_disconnect(struct weir_session *session);
/* Call after the links close. Removes the sockets that this side made. Takes NULL. */
void weir_session_close(struct weir_session *session);
