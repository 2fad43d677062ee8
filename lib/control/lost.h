/* SPDX-License-Identifier: BSD-3-Clause */
/* The line that stands in a stream of events for those that its reader was too slow for. */
#pragma once

#include <inttypes.h>

#define WEIR_LOST_LINE "{\"kind\":\"lost\",\"entries\":%" PRIu64 "}\n"
