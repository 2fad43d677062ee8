/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab with `nics_under_test`: weir is the wire, and what is at its two ends is under test. That
 * is weir's own hosts if the testbed runs them, and otherwise NICs whose traffic comes from
 * outside.
 */
#pragma once

#include "qualify/harness/tester.h"
#include "qualify/nic/nic_injector.h"

struct weir_nic_trial {
	struct weir_nic_plan plan;

	/* What happened. It lasts until the next trial. */
	const struct weir_nic_injector *injector;
	const struct weir_nic_view *sender;
	const struct weir_nic_view *receiver;
	double error_s; /* of any time: weir's longest gap between two polls */
	bool traffic_ended; /* the user's command ended well, with the trial still open */
};

/* `traffic` is the user's command, or NULL. Call weir_nic_tester_close() even if this fails. */
int weir_nic_tester_open(struct weir_tester_setup *tester,
			 const struct weir_testbed_options *options, const char *traffic,
			 struct weir_error *err);
/* Takes NULL. It goes after the testbed. */
void weir_nic_tester_close(struct weir_nic_tester *nics);

/* Calls `tests`, and returns what it does. A wire between NICs forwards all the while. */
int weir_nic_tester_serve(struct weir_tester_setup *tester, int (*tests)(void *context),
			  void *context, struct weir_error *err);

/* Fails with -EAGAIN if weir spoiled the trial. */
int weir_nic_trial_run(struct weir_tester_setup *tester, struct weir_nic_trial *trial,
		       struct weir_error *err);

/* Writes what the latest trial's NICs sent, cut short, as a pcap. */
int weir_nic_save_capture(const struct weir_tester_setup *tester, const char *path,
			  struct weir_error *err);
