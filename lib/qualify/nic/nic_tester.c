/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/nic/nic_tester.h"

#include <glib.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/units.h"
#include "qualify/nic/nic_model.h"
#include "qualify/nic/nic_traffic.h"
#include "result/verdict.h"
#include "runtime/runtime.h"
#include "spec/nics.h"

/* The first may be that of a run which an earlier trial broke. */
#define TOLERATED_FAILURES 2
/* A timeout may be four times what was asked for. */
#define TIMEOUTS_OF_PATIENCE 5

struct weir_nic_tester {
	struct weir_nic_injector injector;
	struct weir_nic_plan plan;
	uint64_t drops[WEIR_DROPS]; /* at both ports, as the trial began */

	/* With weir's own hosts. */
	struct weir_nic_model *model; /* of the latest trial */
	const struct weir_lab *actual;

	/* With NICs. */
	bool outside;
	struct weir_runtime runtime;
	const char *command;
	struct weir_nic_traffic traffic;
	bool triggered;
	struct weir_error lost;
};

static void count_drops(const struct weir_nic_injector *injector, uint64_t drops[WEIR_DROPS])
{
	for (unsigned int i = 0; i < WEIR_DROPS; i++)
		drops[i] = injector->sides[0].port->drops[i] + injector->sides[1].port->drops[i];
}

static void begin(struct weir_nic_tester *nics)
{
	count_drops(&nics->injector, nics->drops);
	weir_nic_injector_arm(&nics->injector, nics->plan);
}

static void end(struct weir_nic_tester *nics)
{
	uint64_t drops[WEIR_DROPS];

	nics->triggered = nics->injector.phase != WEIR_INJECTOR_ARMED;
	nics->injector.phase = WEIR_INJECTOR_OFF;
	nics->lost.text[0] = '\0';
	count_drops(&nics->injector, drops);
	for (unsigned int i = 0; i < WEIR_DROPS; i++) {
		if (i != WEIR_DROP_exact && drops[i] != nics->drops[i])
			weir_error_set(&nics->lost, "weir's wire dropped %" PRIu64 " frames: %s",
				       drops[i] - nics->drops[i], weir_drop_list.info[i].name);
	}
}

static int prepare(void *context, const struct weir_network *network, struct weir_error *err)
{
	struct weir_nic_tester *nics = context;
	const int rc = weir_nic_injector_attach(&nics->injector, network->ports, err);

	if (rc == 0)
		begin(nics);
	return rc;
}

static uint64_t patience_ps(const struct weir_nics_spec *nic)
{
	return nic->timeout_ps == WEIR_ANY_TIME
		       ? nic->patience_ps
		       : RTE_MAX(nic->patience_ps, TIMEOUTS_OF_PATIENCE * nic->timeout_ps);
}

static int run_with_own_hosts(struct weir_tester_setup *tester,
			      struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	struct weir_nic_tester *nics = tester->nics;
	struct weir_nic_model *previous = nics->model, *model;
	int rc = weir_nic_model_make(&model, tester, nics->actual,
				     nics->plan.fault == WEIR_INJECT_MARK, err);

	if (rc != 0)
		return rc;
	nics->model = model;
	rc = weir_testbed_run_trial(
		tester->testbed,
		&(struct weir_testbed_trial){
			.spec = &model->spec,
			.seed = weir_mix64(tester->seed) + tester->trials,
			.duration_ps = nics->plan.rounds * patience_ps(tester->lab->nics),
			.quiet_ps = weir_tester_settle_ps(tester),
			.prepare = prepare,
			.context = nics,
		},
		outcome, err);
	weir_nic_model_free(previous);
	if (rc == 0)
		end(nics);
	return rc;
}

static void begin_live(void *context, __rte_unused struct weir_worker *worker)
{
	struct weir_nic_tester *nics = context;

	for (unsigned int w = 0; w < nics->runtime.live.plan.workers; w++)
		nics->runtime.live.workers[w].longest_gap_cycles = 0;
	begin(nics);
}

struct ending {
	struct weir_nic_tester *nics;
	struct weir_testbed_outcome *outcome;
};

static void end_live(void *context, __rte_unused struct weir_worker *worker)
{
	const struct ending *ending = context;
	const struct weir_live *live = &ending->nics->runtime.live;

	ending->outcome->longest_gap_ps =
		(uint64_t)((double)weir_live_longest_gap_ps(live) / live->options->slowdown);
	end(ending->nics);
}

/* Waits until the injector reaches a phase, time is up, or the command has ended so many times. */
static int await(struct weir_nic_tester *nics, enum weir_injector_phase phase, uint64_t length_ps,
		 unsigned int successes, unsigned int failures, struct weir_error *err)
{
	struct weir_live *live = &nics->runtime.live;
	const uint64_t until_ps = weir_live_now_ps(live) + length_ps;

	while (nics->injector.phase < phase && weir_live_now_ps(live) < until_ps &&
	       nics->traffic.successes < successes && nics->traffic.failures < failures) {
		if (weir_live_is_told_to_stop(live))
			return WEIR_FAIL(err, EINTR, "the run was interrupted");
		weir_runtime_turn(&nics->runtime);
	}
	return 0;
}

static int run_with_nics(const struct weir_tester_setup *tester, struct weir_nic_trial *trial,
			 struct weir_testbed_outcome *outcome, struct weir_error *err)
{
	struct weir_nic_tester *nics = tester->nics;
	struct weir_nic_traffic *traffic = &nics->traffic;
	const struct weir_device_losses before =
		weir_links_losses(&nics->runtime.live, WEIR_NO_LOSSES);
	const unsigned int too_many = traffic->failures + TOLERATED_FAILURES;

	weir_live_ask_together(&nics->runtime.live, begin_live, nics);

	int rc = await(nics, WEIR_INJECTOR_TRIGGERED, tester->lab->nics->patience_ps, UINT_MAX,
		       too_many, err);
	const unsigned int successes = traffic->successes;

	if (rc == 0 && nics->injector.phase != WEIR_INJECTOR_ARMED)
		rc = await(nics, WEIR_INJECTOR_DONE,
			   nics->plan.rounds * patience_ps(tester->lab->nics), successes + 1,
			   traffic->failures + 1, err);
	trial->traffic_ended =
		traffic->successes > successes && nics->injector.phase != WEIR_INJECTOR_DONE;
	weir_live_ask_together(&nics->runtime.live, end_live, &(struct ending){nics, outcome});
	outcome->losses = weir_links_losses(&nics->runtime.live, before);
	if (rc == 0 && !nics->triggered && traffic->failures >= too_many)
		return weir_nic_traffic_error(traffic, err);
	return rc;
}

static int refuse_silence(const struct weir_tester_setup *tester, struct weir_error *err)
{
	const struct weir_injector_side *sides = tester->nics->injector.sides;
	const uint64_t frames = sides[0].passed_frames + sides[1].passed_frames;
	char text[WEIR_QUANTITY_BYTES];

	weir_format_time(weir_seconds(tester->lab->nics->patience_ps), text);
	if (frames == 0)
		return WEIR_FAIL(err, ETIMEDOUT,
				 "no RoCE traffic crossed %s in %s; start ib_write_bw between the "
				 "NICs, or see --traffic and nics_under_test.patience",
				 tester->dut->name, text);
	return WEIR_FAIL(err, ETIMEDOUT,
			 "%" PRIu64 " RoCE frames crossed %s in %s, but no RC WRITE or SEND of "
			 "three frames or more",
			 frames, tester->dut->name, text);
}

int weir_nic_trial_run(struct weir_tester_setup *tester, struct weir_nic_trial *trial,
		       struct weir_error *err)
{
	struct weir_nic_tester *nics = tester->nics;
	const struct weir_nic_injector *injector = &nics->injector;
	struct weir_testbed_outcome outcome = {0};

	*trial = (struct weir_nic_trial){.plan = trial->plan, .injector = injector};
	nics->plan = trial->plan;

	const int rc = nics->outside ? run_with_nics(tester, trial, &outcome, err)
				     : run_with_own_hosts(tester, &outcome, err);

	tester->trials++;
	if (rc != 0)
		return rc;
	if (!nics->triggered)
		return refuse_silence(tester, err);
	trial->sender = &injector->sides[injector->sender].view;
	trial->receiver = &injector->sides[!injector->sender].view;
	trial->error_s = weir_seconds(outcome.longest_gap_ps);
	if (outcome.losses.link_errors > 0)
		return WEIR_FAIL(err, EAGAIN, WEIR_LINK_ERRORS_FORMAT, outcome.losses.link_errors);
	if (outcome.losses.own_frames > 0 || outcome.ran_dry)
		return WEIR_FAIL(err, EAGAIN,
				 "weir itself lost %" PRIu64 " frames; slow the traffic down",
				 outcome.losses.own_frames);
	if (nics->lost.text[0] != '\0')
		return WEIR_FAIL(err, EAGAIN, "%s", nics->lost.text);
	if (trial->sender->overflowed || trial->receiver->overflowed)
		return WEIR_FAIL(err, EAGAIN,
				 "the trial took more than %d frames; lower the sender's depth",
				 WEIR_NIC_RECORDS);
	return 0;
}

static int open_outside(struct weir_tester_setup *tester, const struct weir_run_options *run,
			struct weir_error *err)
{
	struct weir_nic_tester *nics = tester->nics;
	const struct weir_lab *lab = tester->lab;

	for (unsigned int i = 0; i < 2; i++) {
		if (lab->ports[i].device == NULL)
			return WEIR_FAIL(err, EINVAL,
					 "%s: port %s.%s needs the device that leads to its NIC; "
					 "--sim tests weir's own hosts instead",
					 lab->path, tester->dut->name, lab->ports[i].name);
	}
	nics->outside = true;

	struct weir_run_options options = *run;

	options.is_live = true;
	options.unwatched = true;
	options.scope = WEIR_SCOPE_SWITCHES;
	options.duration_ps = WEIR_NEVER;
	options.observer = (struct weir_run_observer){0};

	const int rc = weir_runtime_open(&nics->runtime, tester->spec, &options, err);

	return rc != 0 ? rc
		       : weir_nic_injector_attach(&nics->injector, nics->runtime.live.network.ports,
						  err);
}

static int open_own(struct weir_tester_setup *tester, const struct weir_testbed_options *options,
		    struct weir_error *err)
{
	const struct weir_lab *lab = tester->lab;

	if (lab->ports[0].peer == WEIR_NO_PORT || lab->ports[1].peer == WEIR_NO_PORT ||
	    lab->node_count != 3)
		return WEIR_FAIL(err, EINVAL,
				 "%s: to simulate the NICs, the lab needs a host at each end of %s",
				 lab->path, tester->dut->name);
	tester->nics->actual = options->actual ?: lab;
	tester->hosts[0] = lab->ports[lab->ports[0].peer].node;
	tester->hosts[1] = lab->ports[lab->ports[1].peer].node;
	return weir_testbed_open(&tester->testbed, tester->spec, options, err);
}

int weir_nic_tester_open(struct weir_tester_setup *tester,
			 const struct weir_testbed_options *options, const char *traffic,
			 struct weir_error *err)
{
	const struct weir_lab *lab = tester->lab;

	tester->dut = &lab->nodes[0];
	tester->port_count = 2;
	tester->hosts = g_new0(uint32_t, 2);
	tester->nics = weir_new_lines(1, sizeof(*tester->nics));
	weir_nic_injector_init(&tester->nics->injector, options->live);
	tester->nics->command = traffic;
	if ((options->actual ?: lab)->exact_count > 0)
		return WEIR_FAIL(err, EINVAL,
				 "%s: the NIC tests choose their own events, so take out `exact`",
				 lab->path);
	return options->live && options->run->scope != WEIR_SCOPE_ALL
		       ? open_outside(tester, options->run, err)
		       : open_own(tester, options, err);
}

void weir_nic_tester_close(struct weir_nic_tester *nics)
{
	if (nics == NULL)
		return;
	weir_runtime_close(&nics->runtime);
	weir_nic_model_free(nics->model);
	weir_nic_injector_free(&nics->injector);
	free(nics);
}

int weir_nic_tester_serve(struct weir_tester_setup *tester, int (*tests)(void *context),
			  void *context, struct weir_error *err)
{
	struct weir_nic_tester *nics = tester->nics;

	if (!nics->outside)
		return tests(context);

	int rc = weir_runtime_launch(&nics->runtime, err);

	if (rc == 0 && nics->command != NULL)
		rc = weir_nic_traffic_start(&nics->traffic, nics->command, err);
	rc = rc ?: tests(context);
	weir_nic_traffic_stop(&nics->traffic);
	return rc;
}

int weir_nic_save_capture(const struct weir_tester_setup *tester, const char *path,
			  struct weir_error *err)
{
	const struct weir_nic_injector *injector = &tester->nics->injector;
	const struct weir_nic_view *sender = &injector->sides[injector->sender].view;
	const struct weir_nic_view *receiver = &injector->sides[!injector->sender].view;
	struct weir_capture *capture;
	const int rc = weir_capture_open(&capture, path, NULL, err);

	for (uint32_t s = 0, r = 0; rc == 0 && s + r < sender->count + receiver->count;) {
		const bool request = r == receiver->count ||
				     (s < sender->count &&
				      sender->records[s].at_ps <= receiver->records[r].at_ps);
		const struct weir_nic_record *record =
			request ? &sender->records[s++] : &receiver->records[r++];

		if ((record->kind <= WEIR_EXACT_REQUEST) == request)
			weir_capture_write_head(capture, record->head, record->kept_bytes,
						record->bytes, record->at_ps / WEIR_NS);
	}
	return rc != 0 ? rc : weir_capture_close(capture, err);
}
