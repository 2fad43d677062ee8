/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/log.h"

#include <stdlib.h>

#include "base/built.h"
#include "port/ring.h"

/* The log is read every few milliseconds. A fuzzer makes one for each input, so keep that small. */
#define SLOTS (WEIR_FUZZING ? 64U : 4096U)

#define KIND_INFO(name, help, ...) {#name, help, {__VA_ARGS__}},

const struct weir_log_kind_info weir_log_kinds[] = {WEIR_LOG_KINDS(KIND_INFO)};

void weir_log_init(struct weir_log *log)
{
	*log = (struct weir_log){.ring = weir_ring_create(SLOTS, sizeof(struct weir_log_entry))};
}

void weir_log_init_growing(struct weir_log *log)
{
	*log = (struct weir_log){.entries =
					 g_array_new(false, false, sizeof(struct weir_log_entry))};
}

void weir_log_free(struct weir_log *log)
{
	free(log->ring);
	g_clear_pointer(&log->entries, g_array_unref);
}

void weir_log_write(struct weir_log *log, const struct weir_log_entry *entry)
{
	if (log == NULL)
		return;
	if (log->ring == NULL)
		g_array_append_vals(log->entries, entry, 1);
	else if (rte_ring_sp_enqueue_bulk_elem(log->ring, entry, sizeof(*entry), 1, NULL) == 0)
		log->lost++;
}

void weir_log_write_minor(struct weir_log *log, const struct weir_log_entry *entry)
{
	if (log != NULL && log->ring != NULL && weir_ring_count(log->ring) >= SLOTS / 2)
		log->lost++;
	else
		weir_log_write(log, entry);
}

void weir_log_read_all(struct weir_log *log, GArray *entries)
{
	struct weir_log_entry entry;

	if (log->ring == NULL) {
		g_array_append_vals(entries, log->entries->data, log->entries->len);
		g_array_set_size(log->entries, 0);
		return;
	}
	/* Only those that are there now, so that a busy worker cannot keep us here. */
	for (unsigned int n = weir_ring_count(log->ring); n > 0 && weir_log_read(log, &entry); n--)
		g_array_append_val(entries, entry);
}

bool weir_log_read(struct weir_log *log, struct weir_log_entry *entry)
{
	return rte_ring_sc_dequeue_elem(log->ring, entry, sizeof(*entry)) == 0;
}
