/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tables of keys. A table says what a group of settings may hold, with limits and defaults, and in
 * which field of a struct each value goes. It ends with an entry of zeros. Settings are inherited
 * by reading one group after another, such as `defaults` and then a host, into the same struct.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/name.h"
#include "base/time.h"
#include "config/setting.h"

/* 30 days. A sum of up to seven such times still fits in 64 bits. */
#define WEIR_MAX_TIME_PS (WEIR_S * 30 * 86400)
#define WEIR_MAX_BUFFER_BYTES (UINT64_C(64) << 30)
#define WEIR_MAX_SPEED_BPS UINT64_C(3200000000000)
#define WEIR_MAX_ALPHA 1024.0
#define WEIR_MAX_BIT_ERROR_RATE 0.01

enum weir_key_type {
	WEIR_KEY_OTHER, /* known, but read by the section's own code */
	WEIR_KEY_BOOL,
	WEIR_KEY_INTEGER,
	WEIR_KEY_REAL, /* also as a fraction, a ratio such as 2:1, or a percentage */
	WEIR_KEY_TIME,
	WEIR_KEY_SIZE,
	WEIR_KEY_RATE,
	WEIR_KEY_CHOICE, /* stores the index of one of `choices` */
	WEIR_KEY_GROUP,
};

struct weir_key {
	const char *name;
	size_t offset;
	size_t bytes; /* 0: the value is checked and not stored */
	const char *preset; /* the default, as a file would give it; NULL leaves the field alone */
	int64_t min, max;
	double low, high; /* the limits of a real */
	enum weir_key_type type;
	uint32_t multiple_of;
	bool power_of_two;
	bool required;
	bool percent_elsewhere; /* netem takes it in percent, so a bare 1 is refused as unclear */
	bool changeable; /* it may change while the lab runs: see reader/changes.h */
	/* When `weir switch` and `weir gen` each read a lab: see weir_lab_find_process_key(). */
	bool switch_decides; /* it means nothing to a host, so only the switch's value counts */
	bool each_decides; /* each process goes by its own value */
	const char *word; /* such as "auto": accepted too, and stored as all ones */
	const char *hint; /* said after the range, where a wrong value has a likely cause */
	const char *const *choices; /* ends with NULL */
	const struct weir_key *keys; /* of a WEIR_KEY_GROUP */
	/* For a WEIR_KEY_OTHER that is a group: its tables, or those of its members. */
	const struct weir_key *const *tables;
	bool has_members; /* it holds named groups, as `hosts` does */
};

/* Begins an entry: {WEIR_KEY("cell", SIZE, struct weir_buffer_spec, cell_bytes), .min = ...}. */
#define WEIR_KEY(key, kind, holder, field) \
	.name = (key), .type = WEIR_KEY_##kind, .offset = offsetof(holder, field), \
	.bytes = sizeof(((holder *)NULL)->field)

#define WEIR_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WEIR_TABLES(...) ((const struct weir_key *const[]){__VA_ARGS__, NULL})

const struct weir_key *weir_keys_find(const struct weir_key *const *tables, const char *name);

/* Refuses a group that has a key which is in none of `tables`. The group may be NULL. */
int weir_keys_check(const struct weir_setting *group, const struct weir_key *const *tables,
		    struct weir_error *err);

/* Refuses a setting as unknown, and names the nearest key of `tables`. */
int weir_keys_refuse(const struct weir_setting *setting, const struct weir_key *const *tables,
		     struct weir_error *err);

/* Gives `target` the table's defaults. */
void weir_keys_preset(const struct weir_key *keys, void *target);

/* Stores the values that `group` gives for the table's keys, and ignores its other keys. */
int weir_keys_read(const struct weir_setting *group, const struct weir_key *keys, void *target,
		   struct weir_error *err);

/* Presets `target`, and reads `defaults` and then `group` into it. Either may be NULL. */
int weir_keys_inherit(const struct weir_setting *defaults, const struct weir_setting *group,
		      const struct weir_key *keys, void *target, struct weir_error *err);

/* Checks, presets and reads a group that inherits nothing. */
int weir_keys_load(const struct weir_setting *group, const struct weir_key *keys, void *target,
		   struct weir_error *err);

/* The same for a group that has several tables, which end with NULL. */
int weir_keys_load_tables(const struct weir_setting *group, const struct weir_key *const *tables,
			  void *target, struct weir_error *err);

/* Reads one value by the rules of `key` into its field of `target`. */
int weir_value_read(const struct weir_setting *setting, const struct weir_key *key, void *target,
		    struct weir_error *err);
/* The same for a bare integer. */
int weir_value_integer(const struct weir_setting *setting, int64_t min, int64_t max, int64_t *value,
		       struct weir_error *err);
/* Reads each value of a list by the rules of `key`, and sets that bit. A NULL list is ignored. */
int weir_value_mask(const struct weir_setting *list, struct weir_key key, uint32_t *mask,
		    struct weir_error *err);
/* Reads a path, which is relative to the lab or profile at `file_path`. The caller frees *path. */
int weir_value_path(const struct weir_setting *setting, const char *file_path, char **path,
		    struct weir_error *err);

/* Reads a finite decimal number. Returns the text after it, less spaces; NULL without one. */
const char *weir_value_number(const char *text, double *value);
/* Reads true or false, also as yes or no, on or off, and 1 or 0. */
bool weir_value_bool(const char *text, int64_t *value);
/* Reads "N%", and nothing else. */
bool weir_value_percent(const char *text, double *percent);
/* Reads "N" or "N-M", and nothing else, with N at most M. */
bool weir_value_range(const char *text, uint32_t *first, uint32_t *last);

/* Checks the count, names and shapes of the members of a group such as `hosts`. Accepts NULL. */
int weir_members_check(const struct weir_setting *group, const char *noun, unsigned int most,
		       struct weir_error *err);
