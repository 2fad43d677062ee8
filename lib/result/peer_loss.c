/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/peer_loss.h"

#include "base/macros.h"

static bool may_have_timed_out(const json_t *counters)
{
	static const char *const timeout_counters[] = {
		"local_ack_timeout_err", /* mlx5 */
		"roce_adp_retrans", /* mlx5, with adaptive retransmission */
		"to_retransmits", /* bnxt_re */
		"completer_retry_err", /* Soft-RoCE */
	};
	bool counts_timeouts = false;

	for (size_t i = 0; i < WEIR_DIM(timeout_counters); i++) {
		const json_t *change = json_object_get(counters, timeout_counters[i]);

		if (json_integer_value(change) != 0)
			return true;
		counts_timeouts |= change != NULL;
	}
	return !counts_timeouts;
}

bool weir_peers_may_have_timed_out(json_t *peers)
{
	const char *name;
	json_t *peer;

	json_object_foreach(peers, name, peer) {
		if (may_have_timed_out(json_object_get(peer, "counters")))
			return true;
	}
	return false;
}
