/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Congestion control for one queue pair. The sender tells an algorithm of events, and the algorithm
 * sets a rate, a window or both. What the receiver does about ECN marks is described apart, as
 * `feedback`. To add an algorithm, define a weir_cc_algorithm and list it in cc.c.
 */
#pragma once

#include "config/keys.h"

#define WEIR_CC_CONFIG_BYTES 256
#define WEIR_CC_MIN_RATE_BPS 1000
/* The value of a key that is "auto". */
#define WEIR_CC_AUTO UINT64_MAX

/* An algorithm's output, and the first member of its state. */
struct weir_cc {
	const struct weir_cc_algorithm *algorithm;
	uint64_t rate_bps; /* counting FCS, preamble and gap; always 0 if it sets no rate */
	uint64_t rate_rises_ps; /* when a sender that the rate holds back should try again */
	uint64_t timer_ps; /* when on_timer is due, or WEIR_NEVER */
	/* Read after init, on_ack and on_loss. At least 1, or always 0 if it sets no window. */
	uint32_t window_frames;
	/* The same for an algorithm that counts whole frames' bytes. It sets only one of the two.
	 */
	uint32_t window_bytes;
};

/* What a sender knows of its path before it has sent anything. */
struct weir_cc_path {
	uint64_t line_bps;
	uint64_t base_rtt_ps; /* of the lab's longest path, without queues */
	uint32_t frame_bytes; /* of a full frame */
	bool is_trimmed; /* the switches trim what does not fit in a queue */
};

/* A switch's in-band telemetry about the port by which a frame left it. */
struct weir_cc_hop {
	uint64_t speed_bps;
	uint32_t port; /* differs from that of any other port */
	uint32_t time_ns; /* wraps */
	uint32_t tx_bytes; /* wraps */
	uint32_t queue_bytes;
};

/* An ACK, or a NAK, that acknowledges new frames. */
struct weir_cc_ack {
	uint32_t frames; /* newly acknowledged */
	uint32_t marked_frames; /* of those, how many the receiver says had an ECN mark */
	uint32_t flight_frames; /* still unacknowledged */
	uint32_t bytes; /* newly acknowledged, in whole frames */
	uint32_t flight_bytes;
	bool is_for_short_frame; /* whose round trip is less than a full frame's could be */
	uint32_t hop_count;
	const struct weir_cc_hop *hops; /* with `needs_telemetry`: of the frame that it answers */
	uint64_t rtt_ps; /* of that frame; 0 if unknown */
	uint64_t now_ps;
};

/* A loss that the sender has found. RC, which goes back N, gives only `flight_frames`. */
struct weir_cc_loss {
	uint32_t flight_frames;
	uint32_t bytes; /* of the frame that was lost */
	uint32_t flight_bytes;
	bool was_trimmed; /* and not timed out or overtaken */
	bool was_at_last_hop; /* as far as the receiver can tell */
	uint64_t rtt_ps; /* of a trimmed frame and its NACK; 0 if unknown */
	uint64_t now_ps;
};

/* How the receiver tells the sender of ECN marks. */
struct weir_cc_feedback {
	bool sends_cnps;
	bool echoes_marks; /* every frame asks for an ACK, whose BECN bit repeats the mark */
	bool needs_rtt; /* the sender times its frames */
	bool needs_telemetry; /* every frame asks for an ACK, which returns the switches' records */
	bool grants_credits; /* without which the sender does not send */
	double oversubscription; /* above 1, marks slow the credits (cc/rccc.h). 0: the lab's */
	uint64_t cnp_interval_ps; /* least time between two CNPs for one queue pair */
};

/* A group of settings as the profile gives it, and as a job overrides it. Either may be NULL. */
struct weir_cc_settings {
	const struct weir_setting *profile, *job;
};

struct weir_cc_algorithm {
	const char *name; /* its value of `congestion`, and the name of its group of keys */
	bool is_for_uet; /* and not for RC */
	bool runs_on_nics; /* so a job with real NICs as hosts may ask for it */
	size_t state_bytes;

	/* The keys fill in its config, which is a struct of at most WEIR_CC_CONFIG_BYTES. */
	const struct weir_key *keys;
	/* Optional: reads keys that the table cannot describe, before the table is read. */
	int (*read_special_keys)(struct weir_cc_settings group, void *config,
				 struct weir_error *err);
	struct weir_cc_feedback (*feedback)(const void *config);

	/* The state starts as zeros, with no timer set. The config outlives it. */
	void (*init)(struct weir_cc *cc, const void *config, const struct weir_cc_path *path);
	/*
	 * The events, each of which may be NULL. on_timer is lazy: it runs not at timer_ps, but
	 * just before the next event or use of the rate, and must catch up with all that was due by
	 * then.
	 */
	void (*on_timer)(struct weir_cc *cc, uint64_t now_ps);
	/* Only while it holds the rate down, that is while rate_rises_ps is not WEIR_NEVER. */
	void (*on_sent)(struct weir_cc *cc, uint32_t wire_bytes);
	void (*on_cnp)(struct weir_cc *cc, uint64_t now_ps);
	void (*on_ack)(struct weir_cc *cc, const struct weir_cc_ack *ack);
	void (*on_loss)(struct weir_cc *cc, const struct weir_cc_loss *loss);
};

/* A job's congestion control, as read from the profile. */
struct weir_cc_spec {
	const struct weir_cc_algorithm *algorithm; /* NULL for none: line rate, and marks ignored */
	struct weir_cc_feedback feedback;
	uint64_t config[WEIR_CC_CONFIG_BYTES / sizeof(uint64_t)];
};

/* The keys of `transport` that weir_cc_read() reads: `congestion`, and each algorithm's group. */
extern const struct weir_key weir_cc_keys[];

/* UET's default. */
extern const struct weir_cc_algorithm weir_cc_nscc;

/* Checks the keys of every algorithm, and keeps those of the chosen one, or else of `preset`. */
int weir_cc_read(struct weir_cc_settings transport, const struct weir_cc_algorithm *preset,
		 struct weir_cc_spec *spec, struct weir_error *err);

/* Starts the spec's algorithm in `state`, which is its state_bytes of zeros. */
struct weir_cc *weir_cc_init(void *state, const struct weir_cc_spec *spec,
			     const struct weir_cc_path *path);

/* The job's setting of that name, or else the profile's, or NULL. */
static inline const struct weir_setting *weir_cc_given(struct weir_cc_settings group,
						       const char *name)
{
	return weir_setting_find(group.job, name) ?: weir_setting_find(group.profile, name);
}

/* The rate that a key gives, or if that is "auto", a share of line rate. */
static inline double weir_cc_rate_or_share(uint64_t given_bps, double share,
					   const struct weir_cc_path *path)
{
	return given_bps != WEIR_CC_AUTO ? (double)given_bps : share * (double)path->line_bps;
}

/* Call this before each event, and before reading the rate. */
static inline void weir_cc_run_timer(struct weir_cc *cc, uint64_t now_ps)
{
	if (cc->timer_ps <= now_ps)
		cc->algorithm->on_timer(cc, now_ps);
}
