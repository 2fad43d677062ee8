/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs random scenarios, one for each seed, and says how to repeat any that breaks an invariant. */
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "outcome.h"

/* Of CPU time, so that only a hang reaches it. */
#define PATIENCE_S 120

/* How much was put to the test. */
struct tally {
	uint64_t polled, frames, with_pauses, with_waits, with_drops, with_tenants, lost_liveness,
		unfinished, cut_short, reduced, repaired;
};

static int run_once(const struct scenario *scenario, struct outcome *outcome,
		    struct weir_error *err)
{
	return (scenario->workers == 0 ? run_virtual : run_polled)(scenario, outcome, err);
}

static void show(const struct scenario *scenario)
{
	printf("# lab.cfg\n%s\n# profile.cfg\n%s\n", scenario->lab ?: "", scenario->profile ?: "");
	if (scenario->data != NULL)
		printf("# The file that it names\n%s\n", scenario->data);
	if (scenario->workers == 0)
		printf("# As: weir sim lab.cfg profile.cfg --seed %" PRIu64 "\n", scenario->seed);
	else
		printf("# Polled by %u workers%s\n", scenario->workers,
		       scenario->lockstep ? ", in lockstep" : "");
	fflush(stdout);
}

/* Virtual time stops BFD when the senders have, so a stream's last frames may meet less of it. */
static bool has_streams_beside_bfd(const struct weir_spec *spec)
{
	bool has_streams = false, has_bfd = false;

	for (uint32_t i = 0; i < spec->profile.job_count; i++)
		has_streams |= spec->profile.jobs[i].pattern == WEIR_PATTERN_STREAM;
	for (uint32_t i = 0; i < spec->lab.port_count; i++)
		has_bfd |= spec->lab.ports[i].bfd.enabled;
	return has_streams && has_bfd;
}

/* One worker in lockstep must give each job exactly the figures of virtual time. */
static int compare_with_virtual(const struct scenario *scenario, const struct outcome *polled,
				struct weir_error *err)
{
	struct outcome simulated = {0};

	/* Live, routes follow BFD and LACP only when the main thread next looks. */
	if (!scenario->lockstep || scenario->workers > 1 || polled->cut_short ||
	    polled->unfinished || polled->lost_liveness || has_streams_beside_bfd(&scenario->spec))
		return 0;

	int rc = run_virtual(scenario, &simulated, err);

	if (rc == 0 && !json_equal(json_object_get(polled->result, "jobs"),
				   json_object_get(simulated.result, "jobs")))
		rc = WEIR_FAIL(err, EPROTO, "its jobs went otherwise in virtual time");
	json_decref(simulated.result);
	return rc;
}

static bool went_alike(struct outcome *first, struct outcome *second)
{
	/* Regions log what happens at one instant in another order. The counts are still compared.
	 */
	if (second->is_divided) {
		json_object_del(json_object_get(first->result, "log"), "entries");
		json_object_del(json_object_get(second->result, "log"), "entries");
	}
	return first->testimony.digest == second->testimony.digest &&
	       json_equal(first->result, second->result);
}

static int try_seed(uint64_t seed, bool shown, struct tally *tally, struct weir_error *err)
{
	struct outcome first = {0}, second = {0};
	struct scenario scenario;
	int rc = scenario_draw(&scenario, seed, err);

	if (shown)
		show(&scenario);
	rc = rc ?: run_once(&scenario, &first, err);
	/* Regions change nothing, but for the moment at which a failure or a signal stops the
	 * hosts. */
	second.is_divided = !first.unfinished && !first.cut_short;
	rc = rc ?: run_once(&scenario, &second, err);
	if (rc == 0 && !went_alike(&first, &second))
		rc = WEIR_FAIL(err, EPROTO, "a second run went differently");
	rc = rc ?: compare_with_virtual(&scenario, &first, err);
	if (shown && first.result != NULL) {
		json_dumpf(first.result, stdout, JSON_COMPACT);
		putchar('\n');
	}
	tally->polled += scenario.workers > 0;
	tally->frames += first.testimony.sent_frames;
	tally->with_pauses += first.pauses > 0;
	tally->with_waits += first.waited_for_credit;
	tally->reduced += first.testimony.results > 0;
	tally->repaired += first.testimony.resent_chunks > 0;
	tally->with_drops += first.drops > 0;
	tally->with_tenants += scenario.spec.lab.tenant_count > 0;
	tally->lost_liveness += first.lost_liveness;
	tally->unfinished += first.unfinished;
	tally->cut_short += first.cut_short != 0;
	json_decref(first.result);
	json_decref(second.result);
	scenario_free(&scenario);
	return rc;
}

/* In a process of its own, so that a crash or a hang is put down to its seed too. */
static bool holds(uint64_t seed, bool shown, struct tally *tally)
{
	const pid_t child = fork();
	struct weir_error err;
	int status = 0;

	if (child == 0) {
		setrlimit(RLIMIT_CPU, &(struct rlimit){PATIENCE_S, PATIENCE_S + 1});
		if (try_seed(seed, shown, tally, &err) == 0)
			exit(EXIT_SUCCESS);
		printf("seed %" PRIu64 ": %s\n", seed, err.text);
		exit(EXIT_FAILURE);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0) {
		perror("fork");
		return false;
	}
	if (WIFSIGNALED(status))
		printf("seed %" PRIu64 ": %s\n", seed, strsignal(WTERMSIG(status)));
	return status == 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{"seed", required_argument, NULL, 's'},
		{"count", required_argument, NULL, 'c'},
		{"step", required_argument, NULL, 't'},
		{"show", no_argument, NULL, 'v'},
		{0},
	};
	struct tally *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t first = 1, count = 1, step = 1, failures = 0;
	bool shown = false, understood = true;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		char *end = NULL;

		if (option == 's' || option == 'c' || option == 't')
			*(option == 's'	  ? &first
			  : option == 'c' ? &count
					  : &step) = strtoull(optarg, &end, 10);
		shown |= option == 'v';
		understood &= option != '?' && (end == NULL || *end == '\0');
	}
	if (!understood || optind != argc || count == 0 || step == 0 || tally == MAP_FAILED) {
		fprintf(stderr, "usage: %s [--seed FIRST] [--count N] [--step N] [--show]\n",
			argv[0]);
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (uint64_t seed = first; seed < first + count * step; seed += step) {
		if (holds(seed, shown, tally))
			continue;
		failures++;
		printf("  to repeat it and see its files: %s --seed %" PRIu64 " --show\n", argv[0],
		       seed);
	}
	printf("%" PRIu64 " of %" PRIu64 " scenarios broke an invariant. Of all, %" PRIu64
	       " were polled, %" PRIu64 " had pauses, %" PRIu64 " waits for credit, %" PRIu64
	       " drops, %" PRIu64 " tenants, %" PRIu64 " a link that BFD or LACP took out, %" PRIu64
	       " a job that failed, and %" PRIu64 " were cut short. Hosts sent %" PRIu64
	       " frames.\n",
	       failures, count, tally->polled, tally->with_pauses, tally->with_waits,
	       tally->with_drops, tally->with_tenants, tally->lost_liveness, tally->unfinished,
	       tally->cut_short, tally->frames);
	printf("%" PRIu64 " reduced in the network, and in %" PRIu64
	       " a rank sent a chunk again.\n",
	       tally->reduced, tally->repaired);
	if (count >= 100 && tally->cut_short > count / 20) {
		printf("Too many were cut short: about one in a hundred is usual.\n");
		failures++;
	}
	return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
