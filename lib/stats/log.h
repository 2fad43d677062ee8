/* SPDX-License-Identifier: BSD-3-Clause */
/* Entries of the event log as JSON. */
#pragma once

#include <jansson.h>

#include "port/log.h"
#include "spec/lab.h"

/* A result keeps this many entries of each kind, and counts the rest. */
#define WEIR_LOG_KEPT 256
/* It keeps far more changes of the lab, since its figures cannot be explained without them. */
#define WEIR_LOG_KEPT_CHANGES 65536

/* The `log` of a result that has no entry yet. */
json_t *weir_log_json_new(void);
json_t *weir_log_entry_json(const struct weir_lab *lab, const struct weir_log_entry *entry);

/* Counts an entry from weir_log_entry_json(), and keeps it if there is room. There is room for
 * `kept_changes` changes of the lab. */
void weir_log_json_add(json_t *log, json_t *entry, unsigned int kept_changes);
void weir_log_json_set_lost(json_t *log, uint64_t lost);
/* Adds the log of another process on the same clock, each entry in its place by time. */
void weir_log_json_merge(json_t *log, const json_t *other);
