/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/request.h"

#include <unistd.h>

#include <rte_pause.h>

#include "live/live.h"

#define SLEEP_US 50

/* Calls `fn`, unless others have yet to arrive. Returns false if this worker must wait for them. */
static bool arrive(struct weir_request *request, struct weir_worker *worker)
{
	if (request->together != 0 && ++request->arrived < request->together)
		return false;
	request->fn(request->context, worker);
	if (request->together != 0)
		request->done = request->serial;
	return true;
}

void weir_request_serve(struct weir_request *request, struct weir_worker *worker)
{
	const uint64_t serial = request->serial;

	if (!arrive(request, worker)) {
		while (request->done != serial)
			rte_pause();
	}
	worker->status.served = serial;
}

static void ask(struct weir_live *live, weir_request_fn *fn, void *context, unsigned int together)
{
	struct weir_request *request = &live->worker_control.request;

	request->fn = fn;
	request->context = context;
	request->together = together;
	request->arrived = 0;

	const uint64_t serial = ++request->serial;

	for (unsigned int waiting = 1; waiting > 0;) {
		usleep(SLEEP_US);
		waiting = 0;
		for (struct weir_worker *w = live->workers; w < live->workers + live->plan.workers;
		     w++) {
			/* The main thread serves the request for a worker that has exited. */
			if (w->status.exited && w->status.served != serial) {
				arrive(request, w);
				w->status.served = serial;
			}
			waiting += w->status.served != serial;
		}
	}
}

void weir_live_ask_each(struct weir_live *live, weir_request_fn *fn, void *context)
{
	ask(live, fn, context, 0);
}

void weir_live_ask_together(struct weir_live *live, weir_request_fn *fn, void *context)
{
	ask(live, fn, context, live->plan.workers);
}
