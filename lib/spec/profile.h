/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile: what traffic to send. Validated against its lab, and complete, like spec/lab.h. */
#pragma once

#include "base/digest.h"
#include "spec/expect.h"
#include "spec/lab.h"
#include "spec/transport.h"

#define WEIR_MAX_JOBS 1024
#define WEIR_MAX_EVENTS 256
#define WEIR_MAX_RANKS (1 << 17)
#define WEIR_MAX_SIZES 64
#define WEIR_MAX_MESSAGE_BYTES (UINT64_C(1) << 30)

/* One endpoint of one host. */
struct weir_rank {
	uint32_t node;
	uint32_t endpoint;
};

struct weir_ranks {
	struct weir_rank *at;
	uint32_t count;
};

enum weir_pattern {
	WEIR_PATTERN_INCAST,
	WEIR_PATTERN_MICROBURST,
	WEIR_PATTERN_PERMUTATION,
	WEIR_PATTERN_ALLREDUCE,
	WEIR_PATTERN_ALL_GATHER,
	WEIR_PATTERN_REDUCE_SCATTER,
	WEIR_PATTERN_ALL_TO_ALL,
	WEIR_PATTERN_BROADCAST,
	WEIR_PATTERN_REDUCE,
	WEIR_PATTERN_GATHER,
	WEIR_PATTERN_SCATTER,
	WEIR_PATTERN_SEND_RECEIVE,
	WEIR_PATTERN_CHECKPOINT,
	WEIR_PATTERN_RPC,
	WEIR_PATTERN_BACKGROUND,
	WEIR_PATTERN_MATRIX,
	WEIR_PATTERN_TRAINING,
	WEIR_PATTERN_INFERENCE,
	WEIR_PATTERN_TRACE,
	/* Those from here on send no messages. */
	WEIR_PATTERN_STREAM,
	WEIR_PATTERN_PAUSE_STORM,
	WEIR_PATTERN_REPLAY,
};

enum weir_verb {
	WEIR_VERB_WRITE,
	WEIR_VERB_SEND,
	WEIR_VERB_READ,
};

enum weir_stream_protocol {
	WEIR_STREAM_ROCE,
	WEIR_STREAM_UDP,
	WEIR_STREAM_RAW,
};

/* The settings of every pattern that sends RC messages. */
struct weir_messages_spec {
	/* Data always moves from `from` to `to`; with READ, `to` asks for it. */
	enum weir_verb verb;
	bool immediate;
	/* From each sender in each iteration. For a collective, its largest nccl-tests size. */
	uint64_t size_bytes;
	uint64_t message_bytes; /* larger transfers are split into messages of this size */
	/* Independent copies of the pattern, among which the bytes are divided, as in NCCL. */
	uint32_t channels;
	uint32_t qps; /* between two ranks in each channel, sharing each transfer */
	uint32_t iterations;
	uint64_t gap_ps; /* between the end of an iteration and the next */
	/* Of microbursts and checkpoints, whose iterations are bursts. */
	uint64_t period_ps; /* between the starts of bursts */
	uint64_t jitter_ps; /* a burst starts up to this much late */
	bool synchronized; /* all senders share their phase and their jitter */
};

enum weir_algorithm {
	WEIR_ALGORITHM_RING,
	WEIR_ALGORITHM_TREE,
	WEIR_ALGORITHM_HALVING_DOUBLING,
	WEIR_ALGORITHM_IN_NETWORK,
};

struct weir_layout_edge {
	uint32_t sender; /* indexes into the job's ranks */
	uint32_t receiver;
	uint32_t nic_node; /* the host by whose port this channel leaves the sender's server */
	uint32_t tree_end; /* of an edge into the network: see spec/reduction.h */
};

/*
 * Where a collective among the GPUs of servers sends, or an in-network one: see reader/layout.c.
 * Otherwise all zeros.
 */
struct weir_layout {
	bool *has_rank; /* by node; NULL without servers */
	/* Of rings and trees. The job's `messages.channels` is then 1. */
	uint32_t channels;
	struct weir_layout_edge *edges; /* channel by channel, with as many in each */
	uint32_t edge_count;
	uint32_t server_count;
	struct weir_trees *trees; /* of spec/reduction.h; NULL unless it is in-network */
};

struct weir_collective_spec {
	enum weir_algorithm algorithm;
	uint64_t chunk_bytes; /* the longest step in one channel; 0: no limit */
	uint32_t root; /* its index among the ranks; 0 in a pattern without one */
	bool pairwise; /* all-to-all: one peer at a time */
	double skew; /* all-to-all: the exponent of Zipf's law; 0 is even */
	bool sweeps;
	uint32_t size_count; /* 1 unless it sweeps */
	uint64_t sizes_bytes[WEIR_MAX_SIZES];
	struct weir_layout layout;
};

/* What a rank does before each iteration of a collective. */
struct weir_training_spec {
	uint64_t compute_ps;
	uint64_t jitter_ps; /* it takes up to this much longer */
	double straggler_factor;
	bool *straggles; /* by index among the ranks; NULL if none does */
};

struct weir_rpc_spec {
	uint64_t response_bytes; /* a request has the messages' size */
	uint64_t service_ps;
	uint32_t calls; /* of each client */
	uint32_t outstanding;
};

struct weir_cdf_point {
	double bytes;
	double share; /* of flows that are no larger; 1 at the last point */
};

struct weir_background_spec {
	double load; /* payload, as a share of each host's port */
	uint64_t size_unit_bytes; /* of the file's sizes */
	struct weir_cdf_point *points;
	uint32_t point_count;
	double mean_bytes;
};

struct weir_matrix_flow {
	uint32_t sender; /* indexes into the job's ranks */
	uint32_t receiver;
	uint64_t bytes;
	uint64_t start_ps;
	/* Triggers count from 1, and 0 is none. The flow waits for `signals` to reach `trigger`. */
	uint32_t trigger;
	uint32_t signals;
	uint32_t send_done_trigger;
	uint32_t recv_done_trigger;
	uint32_t line;
	uint32_t connection; /* flows with the same one are messages on the same queue pairs */
	uint32_t turn; /* its place in an order in which the triggers let all flows start */
};

struct weir_matrix_spec {
	struct weir_matrix_flow *flows; /* by connection, in the order in which that sends them */
	uint32_t flow_count;
	uint32_t *first_flows; /* by connection, and then `flow_count` */
	uint32_t connection_count;
	uint32_t trigger_count;
	bool assumes_microseconds; /* nothing says so but that its start times are small */
};

/* From which bit out to which bit in, as RFC 1242 names them. Each is a frame's time shorter. */
enum weir_latency {
	WEIR_LATENCY_FILO,
	WEIR_LATENCY_FIFO,
	WEIR_LATENCY_LIFO,
};

struct weir_stream_spec {
	enum weir_stream_protocol protocol;
	uint32_t frame_bytes; /* without the FCS; with `sizes`, their mean */
	/* See spec/stream_frames.h. Each may be NULL. */
	struct weir_frame_sizes *sizes;
	struct weir_raw_headers *headers;
	struct weir_varying_field *fields;
	uint32_t field_count;
	uint64_t burst_frames; /* after so many it rests for `gap_ps`; 0: never */
	uint64_t gap_ps;
	/* Of each sender, counting FCS, preamble and gap. One is set and the other is 0. */
	uint64_t rate_bps;
	double load; /* a share of the sender's port speed */
	uint64_t frames; /* stop after this many from each sender; 0: no limit */
	uint32_t flows; /* UDP source ports that it takes in turn */
	bool ecn_capable;
	/* Only OTG sets these two. */
	uint64_t first_frame; /* its sizes, fields and bursts go on as if it had sent so many */
	enum weir_latency latency; /* of a raw stream */
	/* Only a test of a router sets this: an IP destination in place of the receiver's own. */
	struct weir_ip address;
};

/* The kind of pause frame that a storm sends. Only `weir qualify` uses any but the first. */
enum weir_storm_form {
	WEIR_STORM_PFC,
	WEIR_STORM_LINK_PAUSE, /* 802.3x */
	WEIR_STORM_EMPTY_VECTOR, /* times, but no priority enabled */
	WEIR_STORM_ZERO_SOURCE,
};

struct weir_storm_spec {
	enum weir_storm_form form;
	bool release; /* it ends with an XON */
	uint8_t priorities; /* a mask */
	uint16_t quanta;
	uint64_t interval_ps; /* between frames; 0: a quarter of the pause time */
};

/* What is done with a captured frame that cannot be sent as it is. */
enum weir_replay_remedy {
	WEIR_REPLAY_REFUSE,
	WEIR_REPLAY_SKIP,
	WEIR_REPLAY_PAD,
};

/* A replay's rate is in the job's `stream`. Without one, it keeps the capture's timing. */
struct weir_replay_spec {
	struct weir_replay_buffer *buffer; /* see spec/replay_buffer.h */
	double speedup;
	uint64_t loops; /* 0: until its duration is over */
	uint64_t memory_bytes;
	bool readdress;
	bool decapsulate; /* frames are taken out of VXLAN and GRE */
	bool reclass; /* every frame is put in the job's class */
	enum weir_replay_remedy truncated;
	enum weir_replay_remedy oversize;
};

struct weir_job_spec {
	char name[WEIR_NAME_BYTES];
	enum weir_pattern pattern;
	/*
	 * A pattern that takes `ranks` has them in `from`, and a pause storm one rank of each of
	 * its hosts; `to` is then empty. spec/pairs.h says who sends to whom.
	 */
	struct weir_ranks from;
	struct weir_ranks to;
	bool is_round_robin; /* `from` has been dealt out over the servers, by `placement` */
	uint32_t fanout; /* how many of `to` each sender has */
	uint8_t priority;
	uint8_t dscp;
	uint32_t *after; /* the indexes of the jobs that must finish first; or NULL */
	uint32_t after_count;
	uint64_t start_ps; /* after those, or after the hosts have found their neighbours */
	uint64_t warmup_ps; /* from its start; left out of its steady goodput */
	uint64_t duration_ps; /* of a stream, a storm or background; WEIR_NEVER: `frames` decides */
	struct weir_transport_spec transport;
	struct weir_messages_spec messages;
	struct weir_collective_spec collective;
	struct weir_training_spec training;
	struct weir_rpc_spec rpc;
	struct weir_background_spec background;
	struct weir_matrix_spec matrix;
	struct weir_stream_spec stream;
	struct weir_storm_spec storm;
	struct weir_replay_spec replay;
	struct weir_program *program; /* see program/program.h; or NULL */
	struct weir_digest data_digest; /* of its CDF, matrix or capture, if it has one */
	uint32_t qp_count; /* of background flows, as many as are expected */
};

enum weir_event_kind {
	WEIR_EVENT_LINK_DOWN,
	WEIR_EVENT_LINK_UP,
	WEIR_EVENT_LINK_SPEED,
	WEIR_EVENT_BIT_ERRORS,
	WEIR_EVENT_STUCK_PAUSE,
	WEIR_EVENT_LINK_SILENT, /* the link loses every frame, and keeps its carrier */
};

/* Something that happens to both directions of a link, or to a host, while the jobs run. */
struct weir_event_spec {
	char name[WEIR_NAME_BYTES];
	enum weir_event_kind kind;
	uint32_t port; /* an end of a link that has both; of STUCK_PAUSE, the host's */
	uint64_t at_ps; /* counted as a job's start is */
	uint64_t duration_ps; /* after which it is undone, or WEIR_NEVER */
	uint64_t speed_bps;
	double bit_error_rate;
	uint8_t priorities; /* that the host pauses: a mask */
};

struct weir_profile {
	char *path;
	struct weir_job_spec *jobs;
	uint32_t job_count;
	struct weir_event_spec *events;
	uint32_t event_count;
	struct weir_expectation *expectations;
	uint32_t expectation_count;
	bool has_expect; /* even an empty `expect` replaces the default checks */
};

/* Where an expectation came from, for an error about it. */
static inline const char *weir_expectation_source(const struct weir_profile *profile,
						  const struct weir_expectation *expectation)
{
	return expectation->is_override ? "--set" : profile->path;
}

/* By pattern, its name in files and results. It ends with NULL. */
extern const char *const weir_pattern_names[];
const char *weir_pattern_name(enum weir_pattern pattern);

static inline bool weir_job_is_collective(const struct weir_job_spec *job)
{
	return job->collective.size_count > 0;
}

static inline bool weir_job_is_in_network(const struct weir_job_spec *job)
{
	return job->collective.algorithm == WEIR_ALGORITHM_IN_NETWORK;
}

static inline bool weir_job_has_root(const struct weir_job_spec *job)
{
	return job->pattern == WEIR_PATTERN_BROADCAST || job->pattern == WEIR_PATTERN_REDUCE ||
	       job->pattern == WEIR_PATTERN_GATHER || job->pattern == WEIR_PATTERN_SCATTER;
}

/* Whether a collective passes its whole buffer along, and does not split it among the ranks. */
static inline bool weir_job_relays_buffer(const struct weir_job_spec *job)
{
	return job->pattern == WEIR_PATTERN_BROADCAST || job->pattern == WEIR_PATTERN_REDUCE;
}

/* Piece number `index` of `total` split into `ways` pieces. The first ones get the remainder. */
static inline uint64_t weir_even_split(uint64_t total, uint32_t ways, uint32_t index)
{
	return total / ways + (index < total % ways);
}

/* The longest that a rank can compute in one iteration. */
static inline double weir_training_longest_ps(const struct weir_training_spec *training)
{
	return (double)training->compute_ps *
		       (training->straggles != NULL ? training->straggler_factor : 1) +
	       (double)training->jitter_ps;
}
