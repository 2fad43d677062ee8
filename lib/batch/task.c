/* SPDX-License-Identifier: BSD-3-Clause */
#include "batch/task.h"

#include "text/json_text.h"

struct order {
	const struct weir_batch_options *options;
	const json_t *task;
	bool is_alone;
};

/* Takes over the summary, which is NULL if the run gave none. */
static json_t *make_reply(json_t *summary, int status, const struct weir_error *err)
{
	return json_pack("{s:o*, s:o*, s:i}", "summary", summary, "error",
			 status < 0 ? weir_json_text("%s", err->text) : NULL, "status", status);
}

static json_t *work(const void *context)
{
	const struct order *order = context;
	json_t *summary = NULL;
	struct weir_error err;
	const int status = order->options->work(order->task, order->is_alone,
						order->options->context, &summary, &err);

	return make_reply(summary, status, &err);
}

json_t *weir_task_start(struct weir_child_run *child, const struct weir_batch_options *options,
			const json_t *task, bool is_alone)
{
	const struct order order = {options, task, is_alone};
	struct weir_error err;
	const int status = weir_child_run_start(child, work, &order, &err);

	return status == 0 ? NULL : make_reply(NULL, status, &err);
}

json_t *weir_task_reply(struct weir_child_run *child)
{
	struct weir_error err;
	json_t *reply;
	const int status = weir_child_run_take_answer(child, &reply, &err);

	return status == 0 ? reply : make_reply(NULL, status, &err);
}
