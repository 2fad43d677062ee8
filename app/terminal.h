/* SPDX-License-Identifier: BSD-3-Clause */
/* Full-screen drawing and single key presses, for weir top. */
#pragma once

#include "base/error.h"

/* What weir_terminal_wait() returns, beside a key's character. */
enum weir_terminal_event {
	WEIR_TERMINAL_NOTHING = -1,
	WEIR_TERMINAL_END = -2, /* a signal, or the terminal is gone */
	WEIR_TERMINAL_UP = -3,
	WEIR_TERMINAL_DOWN = -4,
};

/* Takes over standard input and output, until weir_terminal_close(). */
int weir_terminal_open(struct weir_error *err);
void weir_terminal_close(void);

unsigned int weir_terminal_height(void);
/* Replaces the screen with the lines of `text` that fit. */
void weir_terminal_draw(const char *text);
/* Returns early for a key, and for a signal after which the screen must be drawn again. */
int weir_terminal_wait(double wait_s);
