/* SPDX-License-Identifier: BSD-3-Clause */
/* Verdicts and shortfalls as types, and the names that they have in a result. */
#pragma once

#include <inttypes.h>
#include <jansson.h>

enum weir_verdict {
	WEIR_VERDICT_PASS,
	WEIR_VERDICT_FAIL,
	WEIR_VERDICT_INVALID, /* weir itself fell short, or was interrupted */
	WEIR_VERDICT_SKIP, /* only of a qualification's test */
	WEIR_VERDICT_ERROR, /* only of an expectation, which could not be tested */
	WEIR_VERDICTS
};

extern const char *const weir_verdict_names[WEIR_VERDICTS];

/* The `verdict` of a result or of a part of one. One that is missing or unknown is an error. */
enum weir_verdict weir_verdict_of(const json_t *object);

/* The ways in which weir itself can fall short. */
enum weir_shortfall {
	WEIR_SHORTFALL_LOAD, /* it sent too slowly, or kept frames waiting */
	WEIR_SHORTFALL_DROPS, /* it lost frames, and counted them in `tester.drops` */
	WEIR_SHORTFALL_PAUSE_LAPSE, /* it was late to send or to obey a pause */
	WEIR_SHORTFALL_INTERRUPTED,
	WEIR_SHORTFALL_ABANDONED, /* it ended the run with frames still on their way */
	WEIR_SHORTFALL_LINK_ERRORS, /* its links damaged frames, perhaps pauses among them */
	WEIR_SHORTFALL_KEEPALIVE_LAPSE, /* a neighbour gave up on its late BFD or LACP */
	WEIR_SHORTFALLS
};

/* The reason for a number of link errors, a uint64_t. */
#define WEIR_LINK_ERRORS_FORMAT \
	"%" PRIu64 " frames came to weir's NICs with a bad CRC; check the cables, and nic.fec"

extern const char *const weir_shortfall_names[WEIR_SHORTFALLS];

/* The `kind` of an entry of `tester.shortfalls`. WEIR_SHORTFALLS if it is unknown. */
enum weir_shortfall weir_shortfall_of(const json_t *entry);
