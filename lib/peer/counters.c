/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/counters.h"

#include <dirent.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

/* This file is not a counter: it says for how many milliseconds the kernel caches them. */
#define LIFESPAN "lifespan"
#define MAX_LIFESPAN_MS 1000
/* The kernel counts that time in ticks, which may be this long. */
#define TICK_MS 10

static bool read_number(const struct weir_nic_counters *counters, const char *name,
			uint64_t *number)
{
	char *path = g_build_filename(counters->folder, name, NULL), *text = NULL;
	const bool found = g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(text[0]);

	*number = found ? strtoull(text, NULL, 10) : 0;
	g_free(text);
	g_free(path);
	return found;
}

static int is_counter(const struct dirent *entry)
{
	return weir_peer_is_counter_name(entry->d_name) && strcmp(entry->d_name, LIFESPAN) != 0;
}

void weir_nic_counters_begin(struct weir_nic_counters *counters)
{
	struct dirent **entries = NULL;
	const int count = scandir(counters->folder, &entries, is_counter, alphasort);

	counters->count = 0;
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (counters->count < WEIR_PEER_MAX_COUNTERS &&
		    read_number(counters, name, &counters->first[counters->count]))
			memcpy(counters->names[counters->count++], name, strlen(name) + 1);
		free(entries[i]);
	}
	free(entries);
}

void weir_nic_counters_settle(const struct weir_nic_counters *counters)
{
	uint64_t lifespan_ms;

	if (read_number(counters, LIFESPAN, &lifespan_ms) && lifespan_ms > 0)
		usleep((useconds_t)(MIN(lifespan_ms, MAX_LIFESPAN_MS) + TICK_MS) * 1000);
}

bool weir_nic_counters_read(const struct weir_nic_counters *counters, uint32_t index,
			    struct weir_peer_counter *counter)
{
	const uint64_t first = counters->first[index];
	uint64_t last;

	if (!read_number(counters, counters->names[index], &last))
		return false;

	/* Many have 32 bits, and wrap. A few are levels, and may simply fall. */
	const bool wrapped = last < first && first > INT32_MAX && first <= UINT32_MAX;

	counter->change = wrapped ? (uint32_t)(last - first) : (int64_t)(last - first);
	memcpy(counter->name, counters->names[index], sizeof(counter->name));
	return true;
}
