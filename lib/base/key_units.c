/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/key_units.h"

#include "base/time.h"
#include "base/units.h"

const struct weir_key_unit weir_key_units[WEIR_KEY_UNITS] = {
	{"_s", weir_parse_time, (double)WEIR_S},
	{"_bps", weir_parse_rate, 1},
	{"_bytes", weir_parse_size, 1},
};
