/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ultra Ethernet's network-signal congestion control: a window of bytes, steered by ECN marks and
 * queueing delay together. Its rules and constants are those of the consortium's simulator, htsim.
 */
#include <math.h>

#include "cc/cc.h"

/* The gains are given for a network of 100 Gb/s and 12 us, and are scaled to the real one. */
#define REFERENCE_BDP_BYTES 150000.0
#define REFERENCE_DELAY_PS (12.0 * WEIR_US)
#define PROPORTIONAL_GAIN 4.0
#define FAIR_GAIN 5.0
#define STEADY_GAIN 0.15
#define FAST_GAIN 0.25

#define MAX_WINDOW_BDPS 1.5
#define DEEPEST_CUT 0.5
#define DELAY_WEIGHT 0.0125 /* of a new sample in the average */
#define IDLE_DELAY_PS (1.0 * WEIR_US) /* less than this means that there is no queue */
#define ADJUST_FRAMES 8
#define QUICK_ADAPT_TARGETS 4 /* a delay of this many targets counts as a loss does */
#define QUICK_ADAPT_SHARE 0.125 /* of the largest window: a flow that gets more is left alone */

struct config {
	uint64_t target_ps;
	uint32_t initial_window_frames;
	double gamma;
	bool with_rccc;
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct config, field)
const struct weir_key weir_nscc_keys[] = {
	{KEY("target_delay", TIME, target_ps), .preset = "auto", .word = "auto", .min = WEIR_NS,
	 .max = WEIR_S},
	{KEY("initial_window", INTEGER, initial_window_frames), .preset = "auto", .word = "auto",
	 .min = 1, .max = 1 << 14},
	{KEY("gamma", REAL, gamma), .preset = "0.8", .high = 1},
	{KEY("with_rccc", BOOL, with_rccc), .preset = "false"},
	{0},
};
#undef KEY

/* Sizes are in bytes, and times in picoseconds. */
struct nscc {
	struct weir_cc cc;
	const struct config *config;
	double frame, bytes_per_ps, network_rtt, target;
	double scale; /* of the gains: this network's bandwidth-delay product over the reference */
	double base_rtt; /* the least that this flow has seen */
	double window, average_delay;
	double increase; /* earned since the last adjustment, times the window */
	uint64_t adjusted_ps, cut_ps;
	uint32_t unadjusted_bytes;
	uint64_t idle_bytes; /* acknowledged in a row without a queue */
	bool is_increasing_fast;
	/* Quick adapt. */
	bool had_loss;
	uint64_t period_end_ps;
	uint64_t achieved_bytes; /* in this period */
	int64_t stale_bytes; /* still to be answered, of those sent before it last acted */
};

static struct weir_cc_feedback feedback(const void *config)
{
	return (struct weir_cc_feedback){
		.needs_rtt = true, .grants_credits = ((const struct config *)config)->with_rccc};
}

static double max_window(const struct nscc *flow)
{
	return MAX_WINDOW_BDPS * flow->base_rtt * flow->bytes_per_ps;
}

static void set_window(struct nscc *flow, double window)
{
	const double most = max_window(flow) < INT32_MAX ? max_window(flow) : INT32_MAX;

	window = window < most ? window : most;
	flow->window = window > flow->frame ? window : flow->frame;
	flow->cc.window_bytes = (uint32_t)flow->window;
}

static void init(struct weir_cc *cc, const void *config, const struct weir_cc_path *path)
{
	struct nscc *flow = (struct nscc *)cc;

	flow->config = config;
	flow->frame = path->frame_bytes;
	flow->bytes_per_ps = (double)path->line_bps / (8.0 * WEIR_S);
	flow->base_rtt = flow->network_rtt = (double)path->base_rtt_ps;
	flow->target = flow->config->target_ps != WEIR_CC_AUTO
			       ? (double)flow->config->target_ps
			       : (path->is_trimmed ? 0.75 : 1) * flow->network_rtt;
	flow->scale = flow->network_rtt * flow->bytes_per_ps / REFERENCE_BDP_BYTES;
	set_window(flow, flow->config->initial_window_frames * flow->frame);
}

static void add_delay(struct nscc *flow, double delay)
{
	flow->average_delay += DELAY_WEIGHT * (delay - flow->average_delay);
}

/*
 * Under heavy congestion, sets the window to what got through in the last period. Returns whether
 * that leaves nothing more to do for this answer.
 */
static bool quick_adapt(struct nscc *flow, bool is_congested, bool is_overdue,
			uint32_t flight_bytes, uint64_t now_ps)
{
	bool is_done = is_congested && flow->stale_bytes > 0;

	if (!is_done && now_ps > flow->period_end_ps) {
		is_done = flow->period_end_ps != 0 && (flow->had_loss || is_overdue) &&
			  (double)flow->achieved_bytes < QUICK_ADAPT_SHARE * max_window(flow);
		if (is_done) {
			set_window(flow, (double)flow->achieved_bytes);
			flow->stale_bytes = flight_bytes;
			flow->had_loss = false;
		}
		flow->achieved_bytes = 0;
		flow->period_end_ps = now_ps + (uint64_t)(flow->base_rtt + flow->target);
	}
	if (is_done) {
		flow->increase = 0;
		flow->unadjusted_bytes = 0;
	}
	return is_done;
}

static void increase_below_target(struct nscc *flow, uint32_t bytes, double delay)
{
	flow->idle_bytes = delay < IDLE_DELAY_PS ? flow->idle_bytes + bytes : 0;
	flow->is_increasing_fast =
		delay < IDLE_DELAY_PS &&
		(flow->is_increasing_fast || (double)flow->idle_bytes > flow->window);
	if (flow->is_increasing_fast)
		set_window(flow, flow->window + FAST_GAIN * flow->scale * bytes);
	else
		flow->increase += PROPORTIONAL_GAIN / REFERENCE_DELAY_PS * flow->frame *
				  flow->scale * bytes * (flow->target - delay);
}

static void decrease(struct nscc *flow, uint64_t now_ps)
{
	const double excess = flow->average_delay - flow->target;

	flow->is_increasing_fast = false;
	flow->idle_bytes = 0;
	if (excess <= 0 || (double)(now_ps - flow->cut_ps) <= flow->base_rtt)
		return;
	set_window(flow, flow->window * fmax(1 - flow->config->gamma * excess / flow->average_delay,
					     DEEPEST_CUT));
	flow->cut_ps = now_ps;
}

/* Adds what has been earned to the window, after some frames or a round trip. */
static void adjust(struct nscc *flow, uint64_t now_ps)
{
	const bool is_due = (double)(now_ps - flow->adjusted_ps) >= flow->network_rtt;

	if (!is_due && flow->unadjusted_bytes <= ADJUST_FRAMES * flow->frame)
		return;
	set_window(flow, flow->window + flow->increase / flow->window +
				 (is_due ? STEADY_GAIN * flow->frame * flow->scale : 0));
	flow->adjusted_ps = is_due ? now_ps : flow->adjusted_ps;
	flow->increase = 0;
	flow->unadjusted_bytes = 0;
}

static void lower_base_rtt(struct nscc *flow, uint64_t rtt_ps)
{
	if (rtt_ps == 0 || (double)rtt_ps >= flow->base_rtt)
		return;
	flow->base_rtt = (double)rtt_ps;
	set_window(flow, flow->window);
}

/* The queueing delay that an ACK shows, which it also adds to the average. */
static double sample_delay(struct nscc *flow, const struct weir_cc_ack *ack)
{
	if (ack->rtt_ps == 0)
		return flow->average_delay;
	if (!ack->is_for_short_frame)
		lower_base_rtt(flow, ack->rtt_ps);

	const double rtt = (double)ack->rtt_ps;
	const double delay = rtt > flow->base_rtt ? rtt - flow->base_rtt : 0;

	/* A long delay without a mark was in a queue that has drained since. */
	add_delay(flow,
		  ack->marked_frames == 0 && delay > flow->target ? flow->base_rtt / 4 : delay);
	return delay;
}

static void on_ack(struct weir_cc *cc, const struct weir_cc_ack *ack)
{
	struct nscc *flow = (struct nscc *)cc;
	const bool is_marked = ack->marked_frames > 0;
	const double delay = sample_delay(flow, ack);

	flow->achieved_bytes += ack->bytes;
	flow->unadjusted_bytes += ack->bytes;
	flow->stale_bytes -= ack->bytes;
	if (quick_adapt(flow, is_marked, delay > QUICK_ADAPT_TARGETS * flow->target,
			ack->flight_bytes, ack->now_ps))
		return;
	/* A mark below the target changes nothing: another path may be free, and is tried first. */
	if (!is_marked && delay < flow->target)
		increase_below_target(flow, ack->bytes, delay);
	else if (!is_marked)
		flow->increase += FAIR_GAIN * flow->frame * flow->scale * ack->bytes;
	else if (delay >= flow->target)
		decrease(flow, ack->now_ps);
	adjust(flow, ack->now_ps);
}

static void on_loss(struct weir_cc *cc, const struct weir_cc_loss *loss)
{
	struct nscc *flow = (struct nscc *)cc;

	flow->stale_bytes -= loss->bytes;
	if (loss->was_trimmed) {
		lower_base_rtt(flow, loss->rtt_ps);
		add_delay(flow, flow->network_rtt);
		flow->had_loss = true;
		/* The receiver's credits are what relieves its own link. */
		if (quick_adapt(flow, true, true, loss->flight_bytes, loss->now_ps) ||
		    (loss->was_at_last_hop && flow->config->with_rccc))
			return;
	}
	set_window(flow, flow->window - loss->bytes);
}

const struct weir_cc_algorithm weir_cc_nscc = {
	.name = "nscc",
	.is_for_uet = true,
	.state_bytes = sizeof(struct nscc),
	.keys = weir_nscc_keys,
	.feedback = feedback,
	.init = init,
	.on_ack = on_ack,
	.on_loss = on_loss,
};
