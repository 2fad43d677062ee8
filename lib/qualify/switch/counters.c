/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holds the device's own counters to what the wire showed. A device may take many seconds to
 * refresh them, so one case sends its traffic through every port, between one pair of readings.
 */
#include <inttypes.h>

#include "base/assert.h"
#include "base/wall_clock.h"
#include "qualify/harness/load.h"
#include "qualify/switch/counts.h"
#include "qualify/switch/overload.h"
#include "qualify/switch/trimming.h"

#define ATTEMPTS 5
/* Live, frames that a stall held up seem lost. So a miscount must show in this many attempts. */
#define CONVINCING 3
#define MOST_REASONS 8
/* Each port gets another count, so that counters of the wrong port do not pass. */
#define FRAMES 4000
#define FRAMES_STEP 200
#define PAUSES 20
#define PAUSE_QUANTA 16
/* A queue is filled ever deeper, up to this many times, if the lab's figures were too low. */
#define DOUBLINGS 3
/* The frames of its own that a real device may send or hear, such as LLDP's and BGP's. */
#define BACKGROUND_FRAMES 10
#define BACKGROUND_FRAMES_PER_S 1

/* What the tester saw at one of the device's ports. */
struct seen {
	uint64_t counts[WEIR_COUNTS]; /* the least that the device should have counted */
	uint64_t other_rx_frames; /* beside those of streams, such as ARP's and pauses */
	uint64_t other_tx_frames;
	uint64_t xon_frames; /* that the port sent */
};

struct audit {
	struct weir_case *c;
	const struct procedure *procedure;
	unsigned int priority;
	struct weir_counts counts;
	struct seen seen[WEIR_TRIAL_PORTS];
	uint64_t background_frames;
	double ingress_drops; /* the lost frames that it counted there, and not at their queues */
};

struct procedure {
	int (*send)(struct audit *audit);
	enum weir_count first; /* it judges those from here to `last` */
	enum weir_count last;
	/* For overload(): how deep port 0's queue must get; 0 to leave that port out. */
	uint64_t (*depth_bytes)(const struct weir_tester_setup *tester, unsigned int priority,
				unsigned int senders);
};

static const struct {
	const char *key;
	const char *what;
} names[WEIR_COUNTS] = {
	[WEIR_COUNT_RX] = {"rx_frames", "frames received"},
	[WEIR_COUNT_TX] = {"tx_frames", "frames sent"},
	[WEIR_COUNT_TRIMS] = {"trimmed_frames", "trimmed frames"},
	[WEIR_COUNT_TRIMS_TX] = {"trimmed_tx_frames", "trimmed frames sent"},
	[WEIR_COUNT_QUEUED] = {"queue_frames", "frames sent from a queue"},
	[WEIR_COUNT_DROPS] = {"dropped_frames", "queue drops"},
	[WEIR_COUNT_MARKS] = {"marked_frames", "ECN marks"},
	[WEIR_COUNT_PFC_RX] = {"pfc_rx_frames", "pauses received"},
	[WEIR_COUNT_PFC_TX] = {"pfc_tx_frames", "pauses sent"},
};

/* Runs a trial on a tester whose port 0 is the case's port `first`, and adds up what it showed. */
static int run_trial(struct audit *audit, struct weir_tester_setup *tester, unsigned int first,
		     struct weir_trial *trial)
{
	const unsigned int ports = tester->port_count;
	const int rc = weir_trial_try(tester, trial, audit->c->err);

	WEIR_ASSERT(ports > 0);
	if (rc != 0)
		return rc;
	for (unsigned int i = 0; i < ports; i++) {
		const struct weir_port *host = trial->ports[i].counters;
		const struct weir_priority_counters *pauses = &host->priorities[audit->priority];
		struct seen *seen = &audit->seen[(first + i) % ports];

		seen->other_rx_frames += host->counters.tx_frames;
		seen->other_tx_frames += host->counters.rx_frames;
		seen->counts[WEIR_COUNT_PFC_RX] += pauses->xoff_tx_frames;
		seen->counts[WEIR_COUNT_PFC_TX] += pauses->xoff_rx_frames;
		seen->counts[WEIR_COUNT_TRIMS_TX] += host->drops[WEIR_DROP_trimmed];
		seen->xon_frames += host->counters.pfc_rx_frames - pauses->xoff_rx_frames;
	}
	for (const struct weir_trial_stream *stream = trial->streams;
	     stream < trial->streams + trial->stream_count; stream++) {
		struct seen *in = &audit->seen[(first + stream->from) % ports];
		struct seen *out = &audit->seen[(first + stream->to) % ports];

		in->counts[WEIR_COUNT_RX] += stream->sent_frames;
		in->counts[WEIR_COUNT_RX_DROPS] += weir_trial_lost_frames(stream);
		in->other_rx_frames -= stream->sent_frames;
		out->counts[WEIR_COUNT_TX] += stream->received_frames;
		out->other_tx_frames -= stream->received_frames;
		out->counts[WEIR_COUNT_QUEUED] += stream->received_frames;
		out->counts[WEIR_COUNT_DROPS] += weir_trial_lost_frames(stream);
		out->counts[WEIR_COUNT_TRIMS] += weir_trial_lost_frames(stream);
		out->counts[WEIR_COUNT_MARKS] += stream->marked_frames;
	}
	weir_counts_add_trial(&audit->counts);
	return 0;
}

static int send_frames(struct audit *audit)
{
	struct weir_tester_setup *tester = audit->c->tester;
	const unsigned int ports = tester->port_count;
	struct weir_trial trial = {0};

	for (unsigned int i = 0; i < ports; i++) {
		struct weir_trial_stream stream = {
			.from = i,
			.to = (i + 1) % ports,
			.priority = audit->priority,
			.frame_bytes = weir_tester_min_frame_bytes(tester, i),
			.frames = FRAMES + FRAMES_STEP * i,
			.rate_bps = weir_load_line_bps(tester, ports) / 20,
			.duration_ps = 10 * WEIR_S,
			.udp = true,
		};

		weir_trial_add_stream(&trial, stream);
	}
	return run_trial(audit, tester, 0, &trial);
}

/* Each pause runs out by itself. Devices differ on whether an XON counts, so none is sent. */
static int send_pauses(struct audit *audit)
{
	struct weir_tester_setup *tester = audit->c->tester;
	int rc = 0;

	for (unsigned int first = 0; rc == 0 && first < tester->port_count;
	     first += WEIR_TRIAL_STORMS) {
		struct weir_trial trial = {0};

		for (unsigned int i = first;
		     i < RTE_MIN(tester->port_count, first + WEIR_TRIAL_STORMS); i++) {
			const uint64_t interval_ps = weir_tester_pause_ps(tester, i) / 8 +
						     weir_tester_stall_ps(tester) / 8;

			weir_trial_add_storm(&trial,
					     (struct weir_trial_storm){
						     .port = i,
						     .priorities = 1U << audit->priority,
						     .quanta = PAUSE_QUANTA,
						     .interval_ps = interval_ps,
						     .duration_ps = (PAUSES + i) * interval_ps,
					     });
		}
		rc = run_trial(audit, tester, 0, &trial);
	}
	return rc;
}

/* Of the count that the test is about, at all ports. */
static uint64_t seen_in_all(const struct audit *audit)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < audit->c->tester->port_count; i++)
		sum += audit->seen[i].counts[audit->procedure->first];
	return sum;
}

/* Has the next ports send more than this one can carry, until the wire shows the effect. */
static int overload_port(struct audit *audit, unsigned int port)
{
	struct weir_tester_setup *all = audit->c->tester;
	uint32_t hosts[WEIR_TRIAL_PORTS];
	struct weir_overload overload;

	for (unsigned int i = 0; i < all->port_count; i++)
		hosts[i] = all->hosts[(port + i) % all->port_count];

	struct weir_tester_setup tester = weir_tester_subset(all->parent, hosts, all->port_count);

	if (!weir_overload_init(&overload, &tester))
		return 0;

	const struct weir_trial_stream stream = {
		.priority = audit->priority,
		.frame_bytes = weir_load_frame_bytes(&tester, 1 + overload.senders),
		.udp = true,
	};
	const uint64_t depth_frames =
		audit->procedure->depth_bytes(&tester, audit->priority, overload.senders) /
		weir_dut_charge_bytes(&tester, stream.frame_bytes);
	const uint64_t before = seen_in_all(audit);
	int rc = 0;

	for (unsigned int n = 0;
	     rc == 0 && depth_frames > 0 && n <= DOUBLINGS && seen_in_all(audit) == before; n++) {
		struct weir_trial trial = {0};

		weir_overload_plan(&overload, &tester, stream, depth_frames << n, 1, &trial);
		rc = run_trial(audit, &tester, port, &trial);
	}
	return rc;
}

static int overload(struct audit *audit)
{
	int rc = 0;

	for (unsigned int port = 0; rc == 0 && port < audit->c->tester->port_count; port++)
		rc = overload_port(audit, port);
	return rc;
}

static uint64_t depth_to_overflow(const struct weir_tester_setup *tester, unsigned int priority)
{
	return weir_dut_threshold_bytes(tester, 0, priority, 1) * 3 / 2 + 16 * WEIR_MAX_FRAME_BYTES;
}

/* Devices differ on whether a trimmed frame counts as dropped too, so this leaves those out. */
static uint64_t depth_to_drop(const struct weir_tester_setup *tester, unsigned int priority,
			      unsigned int senders)
{
	(void)senders;
	return weir_dut_class(tester, 0, priority)->trim.enabled
		       ? 0
		       : depth_to_overflow(tester, priority);
}

static uint64_t depth_to_trim(const struct weir_tester_setup *tester, unsigned int priority,
			      unsigned int senders)
{
	(void)senders;
	return weir_dut_class(tester, 0, priority)->trim.enabled
		       ? depth_to_overflow(tester, priority)
		       : 0;
}

static uint64_t depth_to_pause(const struct weir_tester_setup *tester, unsigned int priority,
			       unsigned int senders)
{
	return senders * weir_dut_threshold_bytes(tester, 1, priority, senders) * 2 +
	       16 * WEIR_MAX_FRAME_BYTES;
}

static uint64_t depth_to_mark(const struct weir_tester_setup *tester, unsigned int priority,
			      unsigned int senders)
{
	const struct weir_ecn_spec *ecn = &weir_dut_class(tester, 0, priority)->ecn;

	(void)senders;
	return ecn->enabled ? RTE_MIN(ecn->kmax_bytes, tester->dut->sw.buffer.size_bytes) * 5 / 4 +
				      16 * WEIR_MAX_FRAME_BYTES
			    : 0;
}

/* How many more than the wire showed a sound device may have counted. */
static uint64_t leeway(const struct audit *audit, const struct seen *seen, enum weir_count count)
{
	switch (count) {
	case WEIR_COUNT_RX:
		return seen->other_rx_frames + audit->background_frames;
	case WEIR_COUNT_TX:
	case WEIR_COUNT_QUEUED:
		return seen->other_tx_frames + audit->background_frames;
	case WEIR_COUNT_MARKS: /* it may have marked a frame, and then dropped it */
		return seen->counts[WEIR_COUNT_DROPS];
	case WEIR_COUNT_PFC_TX:
		return seen->xon_frames;
	default:
		return 0;
	}
}

/*
 * A switch that admits frames to its buffer at the ingress counts a full queue's drops there, as
 * those with virtual output queues do. Returns how many drops the queues' counts lack, if the
 * senders' ports counted that many, and none more than it lost; otherwise 0.
 */
static double drops_at_ingress(const struct audit *audit)
{
	double lacking = 0, discarded = 0;

	for (unsigned int port = 0; port < audit->c->tester->port_count; port++) {
		const uint64_t *shown = audit->seen[port].counts;
		const double *own = audit->counts.at[port];
		const double lost = (double)shown[WEIR_COUNT_RX_DROPS];

		if (isnan(own[WEIR_COUNT_RX_DROPS]) ||
		    own[WEIR_COUNT_RX_DROPS] > lost + (double)audit->background_frames)
			return 0;
		discarded += fmin(own[WEIR_COUNT_RX_DROPS], lost);
		lacking += fmax((double)shown[WEIR_COUNT_DROPS] - own[WEIR_COUNT_DROPS], 0);
	}
	return discarded >= lacking ? lacking : 0;
}

static bool is_miscounted(const struct audit *audit, unsigned int port, enum weir_count count)
{
	const struct seen *seen = &audit->seen[port];
	const double excess = audit->counts.at[port][count] - (double)seen->counts[count];
	const double most = (double)leeway(audit, seen, count);

	if (isnan(excess) || (count == WEIR_COUNT_DROPS && excess < 0 && audit->ingress_drops > 0))
		return false;
	/* A device counts either every XON that it sends, or none. */
	return count == WEIR_COUNT_PFC_TX ? excess != 0 && excess != most
					  : excess < 0 || excess > most;
}

static bool has_miscount(const struct audit *audit)
{
	for (unsigned int port = 0; port < audit->c->tester->port_count; port++) {
		for (enum weir_count count = audit->procedure->first;
		     count <= audit->procedure->last; count++) {
			if (is_miscounted(audit, port, count))
				return true;
		}
	}
	return false;
}

static void judge(const struct audit *audit, enum weir_count count)
{
	struct weir_case *c = audit->c;
	double counted = 0, shown = 0, error = 0;
	unsigned int wrong = 0, unsaid = 0, idle = 0;

	for (unsigned int port = 0; port < c->tester->port_count; port++) {
		const struct seen *seen = &audit->seen[port];
		const double own = audit->counts.at[port][count];

		if (isnan(own)) {
			unsaid++;
			continue;
		}
		counted += own;
		shown += (double)seen->counts[count];
		error += (double)leeway(audit, seen, count);
		idle += seen->counts[count] == 0;
		if (is_miscounted(audit, port, count) && wrong++ < MOST_REASONS)
			weir_case_fail(
				c, "%s: the device counted %.0f %s, and the wire showed %" PRIu64,
				weir_dut_port(c->tester, port)->name, own, names[count].what,
				seen->counts[count]);
	}
	if (count == WEIR_COUNT_DROPS && audit->ingress_drops > 0) {
		counted += audit->ingress_drops;
		weir_case_note(c,
			       "the device counted %.0f of the drops at the ingress, and not at "
			       "their queues",
			       audit->ingress_drops);
	}
	if (wrong > MOST_REASONS)
		weir_case_fail(c, "%u more ports miscounted their %s", wrong - MOST_REASONS,
			       names[count].what);
	weir_case_measured(c, names[count].key, unsaid < c->tester->port_count ? counted : NAN,
			   error);
	weir_case_expected(c, names[count].key, unsaid < c->tester->port_count ? shown : NAN);

	/* Without a queue's count of frames, those of the ports are still worth a verdict. */
	__auto_type say = c->failed || count == WEIR_COUNT_QUEUED ? weir_case_note : weir_case_skip;

	if (unsaid > 0)
		say(c, "the device gives no count of %s for %u of %u ports", names[count].what,
		    unsaid, c->tester->port_count);
	else if (shown == 0)
		say(c, "the traffic caused no %s, so there was nothing to count",
		    names[count].what);
	else if (idle > 0)
		weir_case_note(c, "the traffic caused no %s at %u of %u ports", names[count].what,
			       idle, c->tester->port_count);
}

static int read_counts(struct audit *audit, double since_s, double start_s)
{
	const int rc = weir_counts_read(&audit->counts, since_s, audit->c->err);

	if (audit->c->tester->live)
		audit->background_frames =
			BACKGROUND_FRAMES +
			(uint64_t)(BACKGROUND_FRAMES_PER_S * (weir_wall_s() - start_s));
	audit->ingress_drops = drops_at_ingress(audit);
	return rc;
}

/* *miscounts is the number of attempts so far that found one. */
static int attempt(struct audit *audit, unsigned int *miscounts)
{
	struct weir_case *c = audit->c;
	int rc = weir_counts_begin(&audit->counts, c, audit->priority);
	const double start_s = weir_wall_s();

	if (rc != 0 || c->skipped)
		return rc;
	rc = audit->procedure->send(audit);
	rc = rc ?: read_counts(audit, weir_testbed_idle_since_s(c->tester->testbed), start_s);
	/* One late refresh is no miscount. */
	if (rc == 0 && has_miscount(audit))
		rc = read_counts(audit, weir_wall_s(), start_s);
	if (rc == 0 && has_miscount(audit) && c->tester->live && ++*miscounts < CONVINCING)
		return WEIR_FAIL(c->err, EAGAIN,
				 "the counts disagreed, but too few attempts were undisturbed to "
				 "confirm that");
	for (enum weir_count count = audit->procedure->first;
	     rc == 0 && count <= audit->procedure->last; count++)
		judge(audit, count);
	return rc;
}

/* The device has counted a spoiled trial too, so another attempt starts from a new reading. */
static int run_audit(struct weir_case *c, unsigned int priority, const struct procedure *procedure)
{
	unsigned int miscounts = 0;
	int rc = -EAGAIN;

	for (int i = 0; i < ATTEMPTS && rc == -EAGAIN; i++) {
		struct audit audit = {.c = c, .procedure = procedure, .priority = priority};

		rc = attempt(&audit, &miscounts);
		weir_counts_free(&audit.counts);
	}
	return rc == -ENODATA ? -EAGAIN : rc;
}

static unsigned int lossy_priority(const struct weir_case *c)
{
	return RTE_MAX(weir_dut_lossy_priority(c->tester), 0);
}

static int frames(struct weir_case *c)
{
	return run_audit(c, lossy_priority(c),
			 &(struct procedure){send_frames, WEIR_COUNT_RX, WEIR_COUNT_QUEUED, NULL});
}

static int drops(struct weir_case *c)
{
	return run_audit(
		c, lossy_priority(c),
		&(struct procedure){overload, WEIR_COUNT_DROPS, WEIR_COUNT_DROPS, depth_to_drop});
}

static int marks(struct weir_case *c)
{
	return run_audit(
		c, c->priority,
		&(struct procedure){overload, WEIR_COUNT_MARKS, WEIR_COUNT_MARKS, depth_to_mark});
}

int weir_trimming_test_counters(struct weir_case *c)
{
	return run_audit(c, c->priority,
			 &(struct procedure){overload, WEIR_COUNT_TRIMS, WEIR_COUNT_TRIMS_TX,
					     depth_to_trim});
}

static int pauses_sent(struct weir_case *c)
{
	return run_audit(c, c->priority,
			 &(struct procedure){overload, WEIR_COUNT_PFC_TX, WEIR_COUNT_PFC_TX,
					     depth_to_pause});
}

static int pauses_received(struct weir_case *c)
{
	return run_audit(
		c, c->priority,
		&(struct procedure){send_pauses, WEIR_COUNT_PFC_RX, WEIR_COUNT_PFC_RX, NULL});
}

#define NEEDS (WEIR_NEEDS_COUNTERS | WEIR_NEEDS_ONE_SWITCH)
#define GROUPS .coverage = WEIR_COVERS_GROUPS

const struct weir_test weir_counters_tests[] = {
	{"counters-frames", "the device counts the frames of each port and queue", 2, NEEDS, frames,
	 GROUPS},
	{"counters-drops", "the device counts the frames that a lossy queue drops", 3,
	 NEEDS | WEIR_NEEDS_LOSSY, drops, GROUPS},
	{"counters-marks", "the device counts its ECN marks", 3,
	 NEEDS | WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_ECN, marks, GROUPS, .also_without_pfc = true},
	{"counters-pauses-sent", "the device counts the pauses that it sends", 3,
	 NEEDS | WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_PAUSES_SEEN, pauses_sent, GROUPS},
	{"counters-pauses-received", "the device counts the pauses that it receives", 2,
	 NEEDS | WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS, pauses_received, GROUPS},
	{0},
};
