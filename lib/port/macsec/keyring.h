/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The main thread's part of a live MACsec port. A keyring follows the key file, reserves packet
 * numbers in the packet number store ahead of their use, and keeps its shim supplied with both.
 */
#pragma once

#include "base/error.h"

struct weir_keyring;
struct weir_port;

/* Tells the user of trouble, in one line. */
typedef void weir_keyring_notice_fn(void *context, const char *text);

/* Gives the port its shim, which owns the keyring. `notice` may be NULL. */
int weir_keyring_attach(struct weir_port *port, weir_keyring_notice_fn *notice, void *context,
			struct weir_error *err);
/* Of a live port; NULL without MACsec. */
struct weir_keyring *weir_keyring_of(const struct weir_port *port);

/* A round is these three in turn. The first and the last are for the port's worker. */
void weir_keyring_read_state(struct weir_keyring *keyring);
/* Does the I/O. Trouble is told once, and the port keeps what it has. */
void weir_keyring_plan(struct weir_keyring *keyring, double now_s);
void weir_keyring_apply(struct weir_keyring *keyring);
