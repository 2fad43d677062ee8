/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/call.h"

#include <glib.h>
#include <stdarg.h>

struct weir_call weir_call_begin(struct weir_control *control, const char *list,
				 struct weir_error *err)
{
	const double elapsed_s = weir_seconds(weir_live_now_ps(control->live));
	struct weir_call call = {
		.control = control,
		.live = control->live,
		.lab = &control->spec->lab,
		.end_port = control->spec->lab.port_count,
		.answer = json_pack("{s:f}", "elapsed_s", elapsed_s),
		.rows = list != NULL ? json_array() : NULL,
		.err = err,
	};

	if (list != NULL)
		json_object_set_new(call.answer, list, call.rows);
	return call;
}

static int narrow(struct weir_call *call, uint32_t first, uint32_t count, const char *name)
{
	call->first_port = first;
	call->end_port = first + count;
	if (count == 0 || call->live->network.ports[first] == NULL)
		return WEIR_FAIL(call->err, EINVAL, "this process does not run %s", name);
	return 0;
}

int weir_call_select_port(struct weir_call *call, const char *name)
{
	uint32_t port;

	return weir_lab_find_port(call->lab, name, &port, call->err) ?: narrow(call, port, 1, name);
}

int weir_call_select(struct weir_call *call, const char *name)
{
	if (name == NULL)
		return 0;
	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];

		if (strcmp(node->name, name) == 0)
			return narrow(call, node->first_port, node->port_count, name);
	}
	return weir_call_select_port(call, name);
}

int weir_call_unpack(struct weir_call *call, const char *format, ...)
{
	json_error_t error;
	va_list args;

	va_start(args, format);

	const int rc = json_vunpack_ex(call->body, &error, JSON_STRICT, format, args);

	va_end(args);
	return rc == 0 ? 0
		       : WEIR_FAIL(call->err, EINVAL, "the body is not what this route takes: %s",
				   error.text);
}

int weir_call_check_overrides(const struct weir_call *call, const json_t *overrides, size_t least)
{
	size_t texts = 0;

	while (json_is_string(json_array_get(overrides, texts)))
		texts++;
	if (!json_is_array(overrides) || texts < least || texts != json_array_size(overrides))
		return WEIR_FAIL(call->err, EINVAL, "set takes a list of \"PATH=VALUE\"");
	return 0;
}

bool weir_call_covers(const struct weir_call *call, const struct weir_node_spec *node)
{
	return node->port_count > 0 && node->first_port < call->end_port &&
	       node->first_port + node->port_count > call->first_port &&
	       call->live->network.ports[node->first_port] != NULL;
}

void weir_call_add(struct weir_call *call, json_t *row)
{
	if (json_array_size(call->rows) < WEIR_CALL_MAX_ROWS) {
		json_array_append_new(call->rows, row);
		return;
	}
	call->truncated = true;
	json_decref(row);
}

void weir_call_add_at(struct weir_call *call, uint32_t port, json_t *keys)
{
	const struct weir_port_spec *spec = &call->lab->ports[port];

	if (port < call->first_port || port >= call->end_port) {
		json_decref(keys);
		return;
	}

	json_t *row = json_pack("{s:s, s:s}", "node", call->lab->nodes[spec->node].name, "port",
				spec->name);

	json_object_update_new(row, keys);
	weir_call_add(call, row);
}

struct page {
	const struct weir_pages *pages;
	const struct weir_network *network;
	uint32_t port;
	size_t first;
	char *entries;
	int found;
};

static void read_page(void *context, struct weir_worker *worker)
{
	struct page *page = context;

	if (page->network->ports[page->port]->attachment.worker == worker->index)
		page->found =
			page->pages->read(page->network, page->port, page->first,
					  page->pages->page_slots, page->entries, worker->now_ps);
}

void weir_call_add_pages(struct weir_call *call, uint32_t port, const struct weir_pages *pages)
{
	struct page page = {.pages = pages, .network = &call->live->network, .port = port};
	const size_t page_bytes = pages->page_slots * pages->entry_bytes;
	g_autofree char *entries = NULL;
	size_t count = 0;

	while (page.found >= 0 && count <= WEIR_CALL_MAX_ROWS && !call->truncated) {
		entries = g_realloc(entries, count * pages->entry_bytes + page_bytes);
		/* Touched here, so that the worker meets no page fault. */
		page.entries = memset(entries + count * pages->entry_bytes, 0, page_bytes);
		weir_live_ask_each(call->live, read_page, &page);
		count += page.found > 0 ? page.found : 0;
		page.first += pages->page_slots;
	}
	if (pages->compare != NULL && count > 0)
		qsort(entries, count, pages->entry_bytes, pages->compare);
	for (size_t i = 0; i < count; i++)
		pages->add(call, port, entries + i * pages->entry_bytes);
	call->truncated |= page.found >= 0;
}
