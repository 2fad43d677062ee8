/* SPDX-License-Identifier: BSD-3-Clause */
/* Paces a stream or a replay, and counts the sending time that it loses because weir is late. */
#pragma once

#include "host/state.h"

/* Live, a sender makes up for a late poll with a burst of up to this many frames. */
#define WEIR_CATCH_UP_FRAMES 64

struct weir_schedule {
	struct weir_pacer pacer;
	uint64_t rate_bps;
	uint64_t credit_ps; /* how far it may fall behind and still catch up */
	uint64_t port_late_ps; /* the port's `late_ps` at the last weir_schedule_limit_credit() */
	uint64_t shortfall_ps; /* the time lost to weir's lateness, and not to pauses */
};

static inline void weir_schedule_set_rate(struct weir_schedule *schedule, uint64_t rate_bps)
{
	schedule->rate_bps = RTE_MAX(rate_bps, WEIR_PACER_MIN_BPS);
	weir_pacer_set_rate(&schedule->pacer, schedule->rate_bps);
}

/* `wire_bytes` is that of a usual frame. */
static inline void weir_schedule_start(struct weir_schedule *schedule, const struct weir_host *host,
				       uint64_t wire_bytes, uint64_t start_ps)
{
	schedule->credit_ps = weir_host_leeway_ps(host);
	if (host->port.attachment.may_be_late)
		schedule->credit_ps = RTE_MAX(
			schedule->credit_ps,
			weir_bytes_to_ps(WEIR_CATCH_UP_FRAMES * wire_bytes, schedule->rate_bps));
	schedule->pacer.free_ps = start_ps;
	schedule->port_late_ps = host->port.late_ps;
}

/*
 * Call before each frame. Gives up any backlog beyond `credit_ps`, and counts it as shortfall to
 * the extent that the port was polled late.
 */
static inline void weir_schedule_limit_credit(struct weir_schedule *schedule,
					      const struct weir_host *host, uint64_t now_ps)
{
	const uint64_t lost_ps =
		weir_pacer_limit_credit(&schedule->pacer, now_ps, schedule->credit_ps);
	const uint64_t late_ps = host->port.late_ps;

	if (unlikely(lost_ps > 0) && host->port.attachment.may_be_late)
		schedule->shortfall_ps += RTE_MIN(lost_ps, late_ps - schedule->port_late_ps);
	schedule->port_late_ps = late_ps;
}

/* Accounts for the time from its last frame until its end. */
static inline void weir_schedule_end(struct weir_schedule *schedule, struct weir_host *host,
				     uint64_t end_ps, uint64_t now_ps)
{
	weir_port_begin_tx(&host->port, now_ps);
	weir_schedule_limit_credit(schedule, host, RTE_MIN(now_ps, end_ps));
}
