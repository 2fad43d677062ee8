/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Callers of a server that may have no socket. Each is a socket pair, of which accept4() hands out
 * the other end.
 */
#pragma once

#include "fuzz.h"

#define CALLERS 72
#define DOORS 2

/* In place of a listening socket, for the server to close. Caller N comes in by door N % doors. */
int open_door(void);
/* The caller's end of its connection, which it makes if it has none. */
int caller_socket(unsigned int caller);
/* Sends what the socket takes at once. */
void caller_say(unsigned int caller, struct bytes bytes);
/* Reads all that has come, and keeps the first `room` bytes of it. Returns how many it kept. */
size_t caller_hear(unsigned int caller, void *text, size_t room);

/*
 * Does what a part says. It begins with a caller, counted from '0', and a letter: (s)ay the rest,
 * (h)ear, (e)nd its side, (c)lose, or bring the (w)hole crowd. Other letters do nothing.
 */
void callers_act(struct bytes part);
unsigned int caller_of(struct bytes part);
uint8_t letter_of(struct bytes part);

/* Once the server has gone. It must have left no descriptor open. */
void dismiss_callers(void);
