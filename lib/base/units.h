/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times, sizes and rates as text: "1.5us", "32 MiB", "100Gbit/s". Letter case is free, except that
 * a spelling that mixes up bits and bytes is refused. The arithmetic is exact, and the result is
 * rounded to the nearest picosecond, byte or bit a second.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define WEIR_QUANTITY_BYTES 32

/* Only zero, and a size in bytes, may come without a unit. The error quotes `text`. */
int weir_parse_time(const char *text, uint64_t *ps, struct weir_error *err);
int weir_parse_size(const char *text, uint64_t *bytes, struct weir_error *err);
int weir_parse_rate(const char *text, uint64_t *bps, struct weir_error *err);

/*
 * These give at most four digits, as in "1.306 ms", "16 MB" and "97.98 Gb/s", and return `text`.
 * A size has a binary unit only where that is exact and a decimal one is not: "32 MiB".
 */
const char *weir_format_time(double seconds, char text[WEIR_QUANTITY_BYTES]);
const char *weir_format_size(double bytes, char text[WEIR_QUANTITY_BYTES]);
/* Always in a decimal unit, for a figure that stands beside others. */
const char *weir_format_decimal_size(double bytes, char text[WEIR_QUANTITY_BYTES]);
const char *weir_format_rate(double bps, char text[WEIR_QUANTITY_BYTES]);
