/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/memory.h"

#include <sys/param.h>

/* Memory is pinned by the page. */
#define PAGE_BYTES UINT64_C(4096)
#define LINE_BYTES UINT32_C(64)

uint64_t weir_peer_source_bytes(uint32_t longest_sent_bytes)
{
	return roundup(weir_pattern_offset(WEIR_PATTERN_PLACES - 1) + longest_sent_bytes,
		       PAGE_BYTES);
}

static uint32_t stride_bytes(const struct weir_peer_create *qp)
{
	return roundup(MAX(qp->longest_bytes, 1), LINE_BYTES);
}

uint64_t weir_peer_sink_bytes(const struct weir_peer_create *qp)
{
	return qp->receives ? roundup((uint64_t)qp->places * stride_bytes(qp), PAGE_BYTES) : 0;
}

struct weir_region weir_peer_sink_layout(const struct weir_peer_create *qp)
{
	struct weir_region region = {.stride_bytes = stride_bytes(qp)};

	while (region.place_mask + 1 < qp->places)
		region.place_mask = 2 * region.place_mask + 1;
	return region;
}

static uint32_t places_within(const struct weir_peer_create *qp, uint64_t most_bytes)
{
	const uint64_t most = MIN(most_bytes / stride_bytes(qp), WEIR_PEER_MAX_PLACES);

	if (qp->messages <= most)
		return (uint32_t)qp->messages;
	return UINT32_C(1) << (63 - __builtin_clzll(most | 1));
}

uint64_t weir_peer_share_memory(struct weir_peer_create *qps, uint32_t count, uint64_t room_bytes)
{
	for (uint64_t most_bytes = WEIR_PEER_MAX_REGION_BYTES;; most_bytes /= 2) {
		uint64_t total_bytes = 0;

		for (uint32_t i = 0; i < count; i++) {
			qps[i].places = places_within(&qps[i], most_bytes);
			total_bytes += weir_peer_sink_bytes(&qps[i]);
		}
		if (total_bytes <= room_bytes || most_bytes == 0)
			return total_bytes;
	}
}

bool weir_peer_check_sink(const uint8_t *sink, const struct weir_peer_create *qp,
			  uint32_t pmtu_bytes, const struct weir_peer_run *run,
			  struct weir_peer_checked *checked)
{
	const struct weir_region layout = weir_peer_sink_layout(qp);

	if (!qp->receives || run->bytes > qp->longest_bytes || run->count > qp->places ||
	    run->first >= qp->messages || run->count > qp->messages - run->first)
		return false;
	for (uint64_t message = run->first; message < run->first + run->count; message++) {
		const uint8_t *data = sink + weir_region_offset(&layout, message);

		for (uint32_t at = 0; at < run->bytes; at += pmtu_bytes) {
			const uint32_t bytes = MIN(run->bytes - at, pmtu_bytes);

			checked->errors +=
				run->stamped
					? !weir_stamped_is_at(data + at, bytes)
					: !weir_pattern_is_at(data + at,
							      weir_pattern_offset(message) + at,
							      bytes);
		}
		checked->bytes += run->bytes;
	}
	return true;
}
