/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The session between `weir switch` and `weir gen`. Frames cross by memif. Beside that, the two
 * hold a connection of their own, to start in either order, to refuse parameters that differ, and
 * to disconnect in order: DPDK's memif unmaps its rings on a disconnect, even under a worker that
 * is polling them.
 *
 * A process that is killed cannot disconnect in order. So each side also holds the other's memif
 * sockets open, and memif sees no disconnect until we let go: the switch when the next generator
 * calls, either side on closing. Hence workers may poll the links only from WEIR_SESSION_JOINED
 * until the poll after WEIR_SESSION_DISCONNECTING or WEIR_SESSION_LOST, and a link that is up says
 * nothing of the other side. Main thread only.
 */
#pragma once

#include <jansson.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "memif/link_clock.h"

/* What both sides must agree on. */
struct weir_session_parameters {
	double slowdown;
	uint32_t ring_slots;
	uint32_t max_frame_bytes;
	uint32_t link_count;
	uint64_t links_digest; /* of the links' names, speeds and delays, and of cut-through */
	bool lockstep;
	/* Of a generator that is several processes, each of which joins the switch by itself. */
	uint64_t comm; /* the same in all of them, and not 0 */
	uint32_t absent_links; /* those of link_count that the others have */
};

enum weir_session_event {
	WEIR_SESSION_QUIET,
	WEIR_SESSION_JOINED, /* either side: the links may be polled, and are up or about to be */
	WEIR_SESSION_REFUSED, /* switch: one was turned away, and `err` says why */
	WEIR_SESSION_DISCONNECTING, /* stop polling the links, then call weir_session_release() */
	WEIR_SESSION_LOST, /* the other side went without a word: stop polling the links */
};

struct weir_session;

/*
 * In both, `path` may be NULL, for a path derived from the user and the lab's real path, in a
 * folder that only the user can enter.
 *
 * The switch's side: takes over a stale socket, but refuses one that a live switch holds. It serves
 * any number of generators, one after another. One of several processes has joined when all of them
 * have, and has left when any has. Open the memif devices before the first poll.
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

/* Of a switch: an object for the generator that is there now, and for each that comes later. */
int weir_session_describe_switch(struct weir_session *session, const json_t *description,
				 struct weir_error *err);
/*
 * Of a generator: lends the switch's latest description, to which `changes` has been added: how
 * many came after the first. NULL if there has been none.
 */
json_t *weir_session_switch_description(const struct weir_session *session);

/* The memory that both sides share. It lasts until the session is closed. */
struct weir_link_clock *weir_session_link_clock(const struct weir_session *session);

/* Never blocks for long, whatever the other side does. */
enum weir_session_event weir_session_poll(struct weir_session *session, struct weir_error *err);
/* Of a generator: how long the switch has owed it a sign of life. Too long is WEIR_SESSION_LOST. */
double weir_session_silence_s(const struct weir_session *session);
/* Answers WEIR_SESSION_DISCONNECTING. */
void weir_session_release(struct weir_session *session);
/* Call after our workers stop and before our links close: waits briefly for the other's release. */
void weir_session_disconnect(struct weir_session *session);
/* Call after the links close. Removes the sockets that this side made. Takes NULL. */
void weir_session_close(struct weir_session *session);
