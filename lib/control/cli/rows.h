/* SPDX-License-Identifier: BSD-3-Clause */
/* The rows of the API's answers as text, and rates computed from two successive answers. */
#pragma once

#include "report/text/columns.h"

/*
 * Writes a table of an array of rows. The key "port" shows as NODE.PORT, and "queue" as that with
 * its priority. A column that no row has is left out.
 */
void weir_rows_write(const json_t *rows, const struct weir_column *columns, unsigned int count,
		     FILE *out);

/* An entry of the event log, as one line. */
void weir_event_write(json_t *entry, FILE *out);

/*
 * Adds rates to the rows at `list` of an answer about ports or queues, from an earlier answer to
 * the same request. They are of the lab's clock, and count preamble, FCS and gap.
 */
void weir_rows_add_rates(json_t *answer, const json_t *earlier, const char *list);
