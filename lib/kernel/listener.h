/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a copy of one namespace's tables up to date, by netlink, on the main thread's event loop.
 */
#pragma once

#include "base/error.h"
#include "kernel/tables.h"

struct event_base;

struct weir_kernel_listener {
	struct weir_kernel_tables tables;
	uint64_t overruns; /* times that Linux had more to tell than its socket could hold */

	struct mnl_socket *notifications;
	struct mnl_socket *dumps;
	struct event *readable;
};

/* Listens to the namespace that the calling thread is in. Close it even if this fails. */
int weir_kernel_listener_open(struct weir_kernel_listener *listener, struct event_base *base,
			      struct weir_error *err);
/* Takes one that is all zeros. */
void weir_kernel_listener_close(struct weir_kernel_listener *listener);

/* Call it before using the tables: reads them anew if they are stale. Returns false if they still
 * are. */
bool weir_kernel_listener_sync(struct weir_kernel_listener *listener);
