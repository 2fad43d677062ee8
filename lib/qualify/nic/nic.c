/* SPDX-License-Identifier: BSD-3-Clause */
/* How a pair of NICs recovers from loss (IBTA 9.7), and how it answers marks. */
#include <stdarg.h>

#include "qualify/harness/test.h"
#include "qualify/nic/nic_reading.h"
#include "qualify/nic/nic_tester.h"
#include "spec/nics.h"

#define SPOILED_TRIALS 6
/* Live, a loss that weir cannot see, or a stalled NIC, can look like a fault. */
#define FAULTY_TRIALS 3
/* A timeout may come up to this many times as late as the QP asked for. */
#define LATEST_TIMEOUT 4
#define TOLERANCE 0.05
/* Timeouts that differ by more than this factor are not one fixed timer. */
#define ADAPTED 1.5

struct loss {
	struct weir_nic_trial trial;
	const struct weir_nics_spec *nic;
	struct weir_sender_reading sender;
	struct weir_receiver_reading receiver;
	struct weir_error failure; /* the first one found; empty if there is none */
};

__attribute__((format(printf, 2, 3))) static void note_failure(struct loss *loss,
							       const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (loss->failure.text[0] == '\0')
		vsnprintf(loss->failure.text, sizeof(loss->failure.text), format, args);
	va_end(args);
}

static bool leaves_gap(enum weir_nic_fault fault)
{
	return fault != WEIR_INJECT_LOSE_TAIL && fault != WEIR_INJECT_LOSE_ACKS;
}

static bool needs_timeout(enum weir_nic_fault fault)
{
	return fault != WEIR_INJECT_LOSE_MIDDLE && fault != WEIR_INJECT_CORRUPT_MIDDLE;
}

/* Returns whether the QP failed to recover, which counts at once, without another trial. */
static bool judge_outcome(struct loss *loss)
{
	const struct weir_sender_reading *sender = &loss->sender;
	const enum weir_nic_fault fault = loss->trial.plan.fault;

	if (loss->receiver.fatal_syndrome != 0)
		note_failure(loss, "the receiver broke the QP with a NAK of syndrome %#x",
			     loss->receiver.fatal_syndrome);
	else if (!isnan(sender->recovery_s))
		return false;
	else if (sender->rewinds == 0)
		note_failure(loss, "the sender never sent %s again",
			     fault == WEIR_INJECT_LOSE_ACKS ? "the unacknowledged frames"
							    : "the lost frame");
	else if (sender->rewinds < loss->trial.plan.rounds)
		note_failure(loss, "the sender gave up after %u of %u timeouts", sender->rewinds,
			     loss->trial.plan.rounds);
	else
		note_failure(loss, "the sender went back, but its frames were never acknowledged");
	return true;
}

static void judge_receiver(struct loss *loss)
{
	const struct weir_receiver_reading *receiver = &loss->receiver;
	const enum weir_nic_fault fault = loss->trial.plan.fault;

	if (receiver->acked_missing)
		note_failure(loss, "the receiver acknowledged a frame %s",
			     fault == WEIR_INJECT_CORRUPT_MIDDLE ? "whose ICRC was wrong"
								 : "that it had not been sent");
	if (receiver->acks_went_back)
		note_failure(loss, "an ACK named an earlier PSN than the one before it");
	if (fault == WEIR_INJECT_LOSE_ACKS && receiver->naks > 0)
		note_failure(loss, "the receiver sent a NAK, though it had every frame");
	if (!leaves_gap(fault))
		return;
	if (receiver->naks == 0)
		note_failure(loss, "the receiver sent no NAK for the gap");
	else if (receiver->nak_psn != 0)
		note_failure(loss, "the NAK's PSN was %+d from that of the lost frame",
			     receiver->nak_psn);
	else if (receiver->naks > 1 && loss->sender.went_back_n)
		note_failure(loss, "the receiver sent %u NAKs for one gap", receiver->naks);
}

static void judge_sender(struct loss *loss)
{
	const struct weir_sender_reading *sender = &loss->sender;
	const uint64_t timeout_ps = loss->nic->timeout_ps;

	if (sender->changed_target)
		note_failure(loss, "the frame came again with another opcode or length");
	if (needs_timeout(loss->trial.plan.fault))
		return;
	if (sender->timeout_count > 0)
		note_failure(loss, "the sender timed out, though a NAK should have been enough");
	else if (timeout_ps != WEIR_ANY_TIME && sender->resend_delay_s - loss->trial.error_s >
							(1 - TOLERANCE) * weir_seconds(timeout_ps))
		note_failure(loss, "the sender took %s to act on the NAK, which is a whole timeout",
			     WEIR_SHOW_TIME(sender->resend_delay_s));
	else if (sender->resumed_psn != 0)
		note_failure(loss, "after the NAK, the sender resumed %+d frames from the lost one",
			     sender->resumed_psn);
}

static void judge_by_lab(struct loss *loss)
{
	const struct weir_sender_reading *sender = &loss->sender;
	const struct weir_nics_spec *nic = loss->nic;
	const double timeout_s = weir_seconds(nic->timeout_ps), error_s = loss->trial.error_s;

	if (!needs_timeout(loss->trial.plan.fault) && nic->recovery != WEIR_RECOVERY_ANY &&
	    sender->went_back_n != (nic->recovery == WEIR_RECOVERY_GO_BACK_N))
		note_failure(loss, "recovery is %s",
			     sender->went_back_n ? "go-back-N, and should be selective"
						 : "selective, and should be go-back-N");
	for (unsigned int i = 0; nic->timeout_ps != WEIR_ANY_TIME && i < sender->timeout_count;
	     i++) {
		const struct weir_nic_timeout *timeout = &sender->timeouts[i];

		if (timeout->most_s + error_s < (1 - TOLERANCE) * timeout_s ||
		    timeout->least_s - error_s > (1 + TOLERANCE) * LATEST_TIMEOUT * timeout_s)
			note_failure(
				loss,
				"the sender timed out after %s, and should time out after %s to %s",
				WEIR_SHOW_TIME(timeout->length_s), WEIR_SHOW_TIME(timeout_s),
				WEIR_SHOW_TIME(LATEST_TIMEOUT * timeout_s));
	}
}

/* One trial. Fails with -EAGAIN if it shows nothing of the NICs. */
static int try_loss(struct weir_case *c, struct loss *loss, bool *broken)
{
	const int rc = weir_nic_trial_run(c->tester, &loss->trial, c->err);

	if (rc != 0)
		return rc;
	loss->sender = weir_read_sender(loss->trial.sender, loss->trial.plan);
	loss->receiver = weir_read_receiver(loss->trial.receiver, loss->trial.plan);
	loss->failure.text[0] = '\0';
	if (loss->trial.traffic_ended)
		return WEIR_FAIL(c->err, EAGAIN, "the traffic ended during the trial");
	if (loss->receiver.not_ready)
		return WEIR_FAIL(c->err, EAGAIN,
				 "the receiver had no buffer posted; post more, or use WRITEs");
	*broken = judge_outcome(loss);
	judge_receiver(loss);
	judge_sender(loss);
	judge_by_lab(loss);
	return 0;
}

static void put_target(struct weir_case *c, const struct weir_nic_injector *injector)
{
	char text[WEIR_IP_TEXT_BYTES];

	json_object_set_new(c->test, "target",
			    json_pack("{s:s, s:s, s:i, s:i}", "port",
				      injector->sides[injector->sender].port->spec->name, "src_ip",
				      weir_ip_format(&injector->key.src, text), "qpn",
				      (int)injector->key.qpn, "psn", (int)injector->psn));
}

static void put_flag(struct weir_case *c, const char *section, const char *key, bool value)
{
	json_object_set_new(json_object_get(c->test, section), key, json_boolean(value));
}

static void put_timeouts(struct weir_case *c, const struct loss *loss)
{
	static const char *const keys[WEIR_NIC_TIMEOUTS] = {"timeout_s", "second_timeout_s",
							    "third_timeout_s"};
	const struct weir_sender_reading *sender = &loss->sender;
	double least_s = INFINITY, most_s = 0;

	for (unsigned int i = 0; i < loss->trial.plan.rounds && i < WEIR_NIC_TIMEOUTS; i++) {
		const double length_s =
			i < sender->timeout_count ? sender->timeouts[i].length_s : NAN;

		weir_case_measured(c, keys[i], length_s, loss->trial.error_s);
		if (loss->nic->timeout_ps != WEIR_ANY_TIME)
			weir_case_expected(c, keys[i], weir_seconds(loss->nic->timeout_ps));
		least_s = fmin(least_s, length_s + loss->trial.error_s);
		most_s = fmax(most_s, length_s - loss->trial.error_s);
	}
	if (sender->timeout_count == 0 && sender->rewinds > 0)
		weir_case_note(c, "the receiver repeated its NAK, so no timeout was needed");
	if (most_s > ADAPTED * least_s)
		weir_case_note(c, "the timeouts differ, so the sender's timer is not a fixed one");
}

static void put_figures(struct weir_case *c, const struct loss *loss)
{
	const enum weir_nic_fault fault = loss->trial.plan.fault;
	const struct weir_sender_reading *sender = &loss->sender;
	const double error_s = loss->trial.error_s;

	put_target(c, loss->trial.injector);
	if (!needs_timeout(fault) && sender->resent_target && !isnan(sender->recovery_s))
		put_flag(c, "measured", "go_back_n", sender->went_back_n);
	else if (!needs_timeout(fault))
		weir_case_measured(c, "go_back_n", NAN, NAN);
	if (!needs_timeout(fault) && loss->nic->recovery != WEIR_RECOVERY_ANY)
		put_flag(c, "expected", "go_back_n",
			 loss->nic->recovery == WEIR_RECOVERY_GO_BACK_N);
	if (leaves_gap(fault))
		weir_case_measured(c, "nak_delay_s", loss->receiver.nak_delay_s, error_s);
	if (needs_timeout(fault))
		put_timeouts(c, loss);
	else
		weir_case_measured(c, "resend_delay_s", sender->resend_delay_s, error_s);
	weir_case_measured(c, "recovery_s", sender->recovery_s, error_s);
	weir_case_measured(c, "retransmitted_frames", sender->resent_frames, NAN);
}

static int lose(struct weir_case *c, enum weir_nic_fault fault, unsigned int rounds)
{
	struct loss loss = {.nic = c->tester->lab->nics};
	unsigned int spoiled = 0, faulty = 0;

	if (needs_timeout(fault) && loss.nic->retries == 0) {
		weir_case_skip(c, "the lab gives the sender no retries");
		return 0;
	}
	loss.trial.plan = (struct weir_nic_plan){fault, RTE_MIN(rounds, loss.nic->retries ?: 1)};
	for (;;) {
		bool broken = false;
		const int rc = try_loss(c, &loss, &broken);

		if (rc == -EAGAIN && ++spoiled < SPOILED_TRIALS)
			continue;
		if (rc != 0)
			return rc;
		if (loss.failure.text[0] == '\0')
			break;
		if (broken || !c->tester->live || ++faulty == FAULTY_TRIALS) {
			weir_case_fail(c, "%s", loss.failure.text);
			break;
		}
		weir_case_note(c, "trial %u was repeated: %s", (unsigned int)c->tester->trials,
			       loss.failure.text);
	}
	put_figures(c, &loss);
	return 0;
}

static int lose_middle(struct weir_case *c)
{
	return lose(c, WEIR_INJECT_LOSE_MIDDLE, 1);
}

static int corrupt_middle(struct weir_case *c)
{
	return lose(c, WEIR_INJECT_CORRUPT_MIDDLE, 1);
}

static int lose_last(struct weir_case *c)
{
	return lose(c, WEIR_INJECT_LOSE_TAIL, 1);
}

static int lose_ack(struct weir_case *c)
{
	return lose(c, WEIR_INJECT_LOSE_ACKS, 1);
}

static int lose_nak(struct weir_case *c)
{
	return lose(c, WEIR_INJECT_LOSE_NAK, 1);
}

static int time_out(struct weir_case *c)
{
	return lose(c, WEIR_INJECT_LOSE_TAIL, WEIR_NIC_TIMEOUTS);
}

/* A NIC may wait for the first mark after its interval, so the gaps in the marks are the error. */
static void judge_pacing(struct weir_case *c, const struct weir_cnp_reading *seen)
{
	const uint64_t expected_ps = c->tester->lab->nics->cnp_interval_ps;
	const double expected_s = weir_seconds(expected_ps);
	const double margin_s = seen->mark_gap_s + TOLERANCE * expected_s;
	const bool shows = seen->interval_s > 2 * seen->mark_gap_s;

	weir_case_measured(c, "cnp_interval_s", shows ? seen->interval_s : NAN, seen->mark_gap_s);
	if (isnan(seen->interval_s))
		weir_case_note(c, "%u CNPs in %s of marks are too few to show an interval",
			       seen->cnps, WEIR_SHOW_TIME(seen->marked_s));
	else if (!shows)
		weir_case_note(
			c,
			"CNPs came every %s, but marks were too rare to show the shortest interval",
			WEIR_SHOW_TIME(seen->interval_s));
	if (expected_ps == WEIR_ANY_TIME)
		return;
	weir_case_expected(c, "cnp_interval_s", expected_s);
	if (isnan(seen->interval_s) && seen->marked_frames > 4 * seen->cnps &&
	    seen->marked_s > 4 * expected_s)
		weir_case_fail(c, "%u CNPs answered %s of marks, and one should come every %s",
			       seen->cnps, WEIR_SHOW_TIME(seen->marked_s),
			       WEIR_SHOW_TIME(expected_s));
	else if (fabs(seen->interval_s - expected_s) > margin_s &&
		 !(fabs(seen->shared_interval_s - expected_s) <= margin_s))
		weir_case_fail(c, "CNPs come every %s, and should come every %s",
			       WEIR_SHOW_TIME(seen->interval_s), WEIR_SHOW_TIME(expected_s));
	else if (!shows)
		weir_case_skip(c, "the traffic was too sparse to show the lab's `cnp_interval`");
}

static int pace_cnps(struct weir_case *c)
{
	struct weir_nic_trial trial = {.plan = {WEIR_INJECT_MARK, 1}};
	int rc = -EAGAIN;

	for (unsigned int i = 0; i < SPOILED_TRIALS && rc == -EAGAIN; i++)
		rc = weir_nic_trial_run(c->tester, &trial, c->err);
	if (rc != 0)
		return rc;

	const struct weir_cnp_reading seen = weir_read_cnps(trial.receiver);

	if (trial.injector->ecn_capable && seen.marked_frames == 0)
		return WEIR_FAIL(c->err, EAGAIN, "no marked frame left weir for the receiver");
	put_target(c, trial.injector);
	weir_case_measured(c, "ecn_marked_frames", seen.marked_frames, NAN);
	weir_case_measured(c, "cnp_frames", seen.cnps, NAN);
	weir_case_measured(c, "cnp_delay_s", seen.delay_s, trial.error_s);
	weir_case_measured(c, "cnp_interval_s", NAN, NAN);
	if (!isnan(seen.shared_interval_s))
		weir_case_measured(c, "shared_interval_s", seen.shared_interval_s, NAN);
	if (!trial.injector->ecn_capable)
		weir_case_skip(c, "the sender's frames are not ECN-capable, so they cannot be "
				  "marked; see perftest's --tclass");
	else if (seen.cnps > 0)
		judge_pacing(c, &seen);
	else if (c->tester->lab->nics->congestion == WEIR_NIC_DCQCN)
		weir_case_fail(c, "the receiver sent no CNP for %u marked frames",
			       seen.marked_frames);
	else
		weir_case_skip(c, "the receiver sent no CNP for %u marked frames",
			       seen.marked_frames);
	return 0;
}

const struct weir_test weir_nic_tests[] = {
	{"nic-middle-loss", "whether a NAK starts go-back-N or selective recovery, and how soon", 2,
	 WEIR_NEEDS_NICS, lose_middle, .coverage = WEIR_COVERS_SWITCH},
	{"nic-bad-icrc", "that a corrupted frame is not acknowledged, and is sent again", 2,
	 WEIR_NEEDS_NICS, corrupt_middle, .coverage = WEIR_COVERS_SWITCH},
	{"nic-last-loss", "that a timeout recovers the end of a message", 2, WEIR_NEEDS_NICS,
	 lose_last, .coverage = WEIR_COVERS_SWITCH},
	{"nic-ack-loss", "that a lost ACK is asked for again, and given", 2, WEIR_NEEDS_NICS,
	 lose_ack, .coverage = WEIR_COVERS_SWITCH},
	{"nic-nak-loss", "that a gap is repaired although its NAK is lost", 2, WEIR_NEEDS_NICS,
	 lose_nak, .coverage = WEIR_COVERS_SWITCH},
	{"nic-timeout", "when the sender times out, three times in a row", 2, WEIR_NEEDS_NICS,
	 time_out, .coverage = WEIR_COVERS_SWITCH},
	{"nic-cnp", "how soon and how often the receiver answers marks", 2, WEIR_NEEDS_NICS,
	 pace_cnps, .coverage = WEIR_COVERS_SWITCH},
	{0},
};
