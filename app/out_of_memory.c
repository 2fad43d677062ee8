/* SPDX-License-Identifier: BSD-3-Clause */
#include "out_of_memory.h"

#include <glib.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "console.h"

#define RESERVE_BYTES (1 << 20)

static struct {
	void *_Atomic reserve; /* freed to make room for the last steps */
	const struct weir_earlier_outputs *earlier;
	const struct weir_options *options;
} state;

static _Noreturn void end_process(void)
{
	void *reserve = atomic_exchange(&state.reserve, NULL);
	struct weir_error err;

	/* Another thread came first. */
	while (reserve == NULL)
		pause();
	free(reserve);
	if (state.earlier != NULL)
		weir_earlier_outputs_set_aside(state.earlier, state.options);
	weir_error_set(&err,
		       "out of memory; check ulimit -v and ulimit -d, or use a smaller input");
	weir_print_error(&err);
	_exit(WEIR_EXIT_BAD_INPUT);
}

/* The first text is that of GLib's allocators, and the second of weir's own g_error() calls. */
static void handle_log(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
	if ((level & G_LOG_LEVEL_ERROR) != 0 && (strstr(message, "failed to allocate") != NULL ||
						 g_str_has_prefix(message, "out of memory")))
		end_process();
	g_log_default_handler(domain, level, message, data);
}

/* Jansson would otherwise leave a value out. */
static void *allocate_json(size_t bytes)
{
	void *memory = malloc(bytes);

	if (memory == NULL)
		end_process();
	return memory;
}

void weir_out_of_memory_init(void)
{
	state.reserve = g_malloc(RESERVE_BYTES);
	g_log_set_default_handler(handle_log, NULL);
	json_set_alloc_funcs(allocate_json, free);
}

void weir_out_of_memory_set_outputs(const struct weir_earlier_outputs *earlier,
				    const struct weir_options *options)
{
	state.earlier = earlier;
	state.options = options;
}
