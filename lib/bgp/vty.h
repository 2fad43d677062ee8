/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection to the socket on which an FRR daemon serves vtysh. It never blocks. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* All zeros is a closed one. */
struct weir_vty {
	GString *reply; /* what has come so far; NULL while it is closed */
	int fd;
	bool is_asking;
};

/* Returns whether it is open now. */
bool weir_vty_open(struct weir_vty *vty, const char *path);
void weir_vty_close(struct weir_vty *vty);

static inline bool weir_vty_is_open(const struct weir_vty *vty)
{
	return vty->reply != NULL;
}

/* Sends a command, unless the last is still to be answered. */
void weir_vty_ask(struct weir_vty *vty, const char *command);
/*
 * Reads what has come. Returns the answer once it is whole, and otherwise NULL. An answer that is
 * not JSON is JSON's null. If the daemon has gone, this closes the connection.
 */
json_t *weir_vty_read(struct weir_vty *vty);
