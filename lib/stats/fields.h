/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of fields: the name, unit and meaning of each figure of a snapshot. Whatever shows a
 * snapshot to users walks this table, and so a figure that is added here appears everywhere.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What a field is a figure of, and the struct that holds it. */
enum weir_field_owner {
	WEIR_OF_PORT, /* struct weir_port_stats */
	WEIR_OF_DROP_REASONS, /* its array drop_reasons */
	WEIR_OF_PRIORITY, /* struct weir_priority_stats */
	WEIR_OF_BUFFER, /* struct weir_switch_stats */
	WEIR_OF_JOB, /* struct weir_traffic_counters */
};

enum weir_field_kind {
	WEIR_COUNTER, /* it only grows, so an earlier reading can be subtracted from it */
	WEIR_GAUGE, /* it says how things are now */
	WEIR_PEAK, /* it covers the time since it was last restarted, and cannot be subtracted */
};

/* How a field is stored. It is a uint64_t unless it says otherwise. */
enum weir_field_unit {
	WEIR_UNIT_COUNT, /* of what its name ends in: frames, bytes, drops */
	WEIR_UNIT_PS, /* picoseconds, which users see as seconds: its name ends in _s */
	WEIR_UNIT_BPS, /* bits a second: its name ends in _bps */
	WEIR_UNIT_FLAG, /* a bool */
	WEIR_UNIT_SHARE, /* a double, from 0 to 1 */
	WEIR_UNIT_BYTE_QUANTILES, /* a struct weir_quantiles */
};

/* Where a field is shown. */
enum {
	WEIR_IN_RESULT = 1 << 0,
	WEIR_IN_CTL = 1 << 1,
	WEIR_IN_METRICS = 1 << 2,
	WEIR_SWITCHES_ONLY = 1 << 3, /* a host's port does not have it */
};

struct weir_field {
	const char *name;
	size_t offset; /* in its owner's struct */
	enum weir_field_kind kind;
	enum weir_field_unit unit;
	unsigned int flags;
	const char *help; /* a phrase, without a capital or a full stop */
};

/* The fields of each owner, in the order of a result's keys. A NULL name ends them. */
extern const struct weir_field *const weir_fields[];

#define WEIR_FOR_EACH_FIELD(field, owner) \
	for (const struct weir_field *(field) = weir_fields[owner]; (field)->name != NULL; \
	     (field)++)

/* Whether a field is shown in `place`, such as WEIR_IN_CTL, at a switch or at a host. */
static inline bool weir_field_is_shown(const struct weir_field *field, unsigned int place,
				       bool on_switch)
{
	return (field->flags & place) != 0 &&
	       (on_switch || (field->flags & WEIR_SWITCHES_ONLY) == 0);
}

static inline const void *weir_field_in(const struct weir_field *field, const void *stats)
{
	return (const char *)stats + field->offset;
}
