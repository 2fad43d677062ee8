/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiver of a stream of RoCE or UDP frames. A raw stream has its own: see host/raw.h. */
#pragma once

#include "host/path.h"
#include "host/raw.h"
#include "host/stream.h"

/* Where the payload of a UDP stream has its sequence number. */
#define WEIR_STREAM_UDP_SEQ_AT (WEIR_STAMP_BYTES + 4)

/* `back` leads to the sender. Sets *arrivals to what the sender may read. NULL without memory. */
struct weir_flow_end *weir_stream_sink_create(const struct weir_stream_options *options,
					      const struct weir_path_spec *back,
					      struct weir_stream_arrivals **arrivals);
