/* SPDX-License-Identifier: BSD-3-Clause */
/* Work that the main thread has the workers do between bursts. One request is open at a time. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct weir_live;
struct weir_worker;

/* It holds up forwarding, so it must not allocate or make a system call. */
typedef void weir_request_fn(void *context, struct weir_worker *worker);

struct weir_request {
	_Atomic uint64_t serial; /* incremented after the rest is written, to publish it */
	weir_request_fn *fn;
	void *context;
	unsigned int together; /* how many workers must arrive before the last calls `fn`; or 0 */
	atomic_uint arrived;
	_Atomic uint64_t done; /* the serial of the last `together` request that has finished */
};

/* For the main thread, while it supervises. Both return when the work is done. */

/* Each worker calls `fn`, which may touch what that worker owns. */
void weir_live_ask_each(struct weir_live *live, weir_request_fn *fn, void *context);
/* One worker calls `fn` while the others wait, so it may touch anything. */
void weir_live_ask_together(struct weir_live *live, weir_request_fn *fn, void *context);

/* A worker calls this when the request's serial differs from the last that it served. */
void weir_request_serve(struct weir_request *request, struct weir_worker *worker);
