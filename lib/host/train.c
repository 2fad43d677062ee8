/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/train.h"

#include "host/steady.h"

uint64_t weir_train_count_data(const struct weir_train *train, struct weir_traffic *traffic,
			       uint64_t *newest_ps, uint64_t now_ps)
{
	const struct weir_host *host = train->host;
	const struct weir_headers *headers = &train->first->headers;
	const unsigned int count = train->count;
	uint64_t latencies_ps[WEIR_BURST], latest_ps = *newest_ps;
	unsigned int reordered = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = train->frames[i];
		const uint64_t stamp_ps = weir_get64(weir_frame_data(frame) + headers->payload_at);

		latencies_ps[i] = weir_time_before(weir_port_arrival_ps(&host->port, frame, now_ps),
						   stamp_ps);
		reordered += stamp_ps < latest_ps;
		latest_ps = RTE_MAX(latest_ps, stamp_ps);
	}
	for (unsigned int i = 0; unlikely(traffic->steady_from_ps != 0) && i < count; i++)
		weir_host_add_steady(host, traffic, headers->payload_bytes, headers->end_at,
				     weir_port_arrival_ps(&host->port, train->frames[i], now_ps));
	*newest_ps = latest_ps;
	if (unlikely(traffic->last_data_ps == 0))
		traffic->first_data_ps = now_ps;
	traffic->last_data_ps = now_ps;
	traffic->counters.data_rx_frames += count;
	traffic->counters.ecn_marked_frames += weir_packet_is_marked(train->first) ? count : 0;
	traffic->counters.reordered_frames += reordered;
	return weir_histogram_add_burst(&traffic->latency_ps, latencies_ps, count);
}
