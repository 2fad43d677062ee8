/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that start and stop captures. The run closes those that are left. */
#include "control/call.h"
#include "engine/port_captures.h"
#include "text/json_text.h"

#define DEFAULT_LIMIT_BYTES 1000000000

/* A request to a port's worker: read its capture's counts, and perhaps replace the capture. */
struct swap {
	uint32_t port;
	bool replaces;
	struct weir_capture *capture;
	struct weir_capture_tally tally; /* of the capture that the link had */
};

static void swap_capture(void *context, struct weir_worker *worker)
{
	struct swap *swap = context;

	for (struct weir_link *link = worker->links; link < worker->links + worker->link_count;
	     link++) {
		if (link->index != swap->port)
			continue;
		if (link->capture != NULL)
			swap->tally = weir_capture_tally(link->capture);
		if (swap->replaces)
			link->capture = swap->capture;
	}
}

/* Takes over `file`. */
static void add_counts(struct weir_call *call, uint32_t port, json_t *file,
		       const struct weir_capture_tally *tally)
{
	weir_call_add_at(call, port,
			 json_pack("{s:o, s:I, s:I, s:I}", "file", file, "frames",
				   weir_json_count(tally->frames), "missed_frames",
				   weir_json_count(tally->missed_frames), "file_bytes",
				   weir_json_count(tally->file_bytes)));
}

static json_t *file_of(const struct weir_call *call, uint32_t port)
{
	return weir_json_text("%s", weir_capture_path(call->live->network.captures[port]));
}

static void exchange(struct weir_call *call, struct swap swap)
{
	weir_live_ask_each(call->live, swap_capture, &swap);
	add_counts(call, swap.port, file_of(call, swap.port), &swap.tally);
}

int weir_get_captures(struct weir_call *call)
{
	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		if (call->live->network.captures[i] != NULL)
			exchange(call, (struct swap){.port = i});
	}
	return 0;
}

int weir_post_capture_start(struct weir_call *call)
{
	const char *name, *file;
	json_int_t limit_bytes = DEFAULT_LIMIT_BYTES;
	int rc = weir_call_unpack(call, "{s:s, s:s, s?I}", "port", &name, "file", &file,
				  "limit_bytes", &limit_bytes);

	if (rc != 0 || (rc = weir_call_select_port(call, name)) != 0)
		return rc;

	const uint32_t port = call->first_port;
	struct weir_capture **capture = &call->live->network.captures[port];

	if (limit_bytes <= 0)
		return WEIR_FAIL(call->err, EINVAL, "a capture's limit must be more than zero");
	if (call->live->plan.kinds[port] == WEIR_LINK_NONE)
		return WEIR_FAIL(call->err, EINVAL, "%s has no link", name);
	if (*capture != NULL)
		return WEIR_FAIL(call->err, EBUSY, "%s is already captured, to %s", name,
				 weir_capture_path(*capture));

	const struct weir_capture_options options = {.on_request = true,
						     .limit_bytes = (uint64_t)limit_bytes,
						     .stop = call->live->options->stop};

	rc = weir_capture_open(capture, file, &options, call->err);
	if (rc == 0)
		exchange(call, (struct swap){.port = port, .replaces = true, .capture = *capture});
	return rc;
}

int weir_post_capture_stop(struct weir_call *call)
{
	const char *name;
	int rc = weir_call_unpack(call, "{s:s}", "port", &name);

	if (rc != 0 || (rc = weir_call_select_port(call, name)) != 0)
		return rc;

	struct weir_capture **capture = &call->live->network.captures[call->first_port];

	if (*capture == NULL)
		return WEIR_FAIL(call->err, EINVAL, "%s is not being captured", name);
	if (!weir_capture_is_on_request(*capture))
		return WEIR_FAIL(call->err, EINVAL,
				 "%s is captured by --capture, which lasts for the whole run",
				 name);

	struct swap swap = {.port = call->first_port, .replaces = true};
	json_t *file = file_of(call, swap.port);

	weir_live_ask_each(call->live, swap_capture, &swap);
	rc = weir_port_capture_close(&call->live->network, swap.port, &swap.tally, call->err);
	add_counts(call, swap.port, file, &swap.tally);
	return rc;
}
