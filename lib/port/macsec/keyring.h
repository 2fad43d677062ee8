/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Key management for a live MACsec port. A keyring rereads the key file, reserves packet numbers in
 * the packet number store before they are needed, and gives both to the port's MACsec shim.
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
/* The keyring of a live port, or NULL without MACsec. */
struct weir_keyring *weir_keyring_of(const struct weir_port *port);

/* Call these three in turn. The first and the last run on the port's worker, and do no I/O. */
void weir_keyring_read_state(struct weir_keyring *keyring);
/* On the main thread: does the I/O. After an error, reported once, the port keeps its keys. */
void weir_keyring_plan(struct weir_keyring *keyring, double now_s);
void weir_keyring_apply(struct weir_keyring *keyring);
