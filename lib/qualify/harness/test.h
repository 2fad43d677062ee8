/* SPDX-License-Identifier: BSD-3-Clause */
/* A qualification test, and how it says what it found. */
#pragma once

#include <jansson.h>
#include <math.h>

#include "base/units.h"
#include "qualify/harness/trial.h"

/* One run of a test: for one port or group of ports, and for one priority if it takes one. */
struct weir_case {
	struct weir_tester_setup *tester;
	unsigned int priority;
	struct weir_error *err;
	json_t *test; /* its entry in the result: figures, reasons, notes and any extras */

	/* Called as it fails, while the trial that shows the failure can still be read. */
	void (*on_failure)(void *context, struct weir_case *c);
	void *context;

	bool names_priority; /* its reasons and notes name the priority, as there are several */
	bool failed;
	bool skipped;
};

enum weir_test_needs {
	WEIR_NEEDS_LOSSLESS = 1 << 0, /* it is run for each lossless priority */
	WEIR_NEEDS_ECN = 1 << 1, /* and only for those that mark */
	WEIR_NEEDS_WATCHDOG = 1 << 2,
	WEIR_NEEDS_LOSSY = 1 << 3, /* weir_dut_lossy_priority() finds one */
	WEIR_NEEDS_NICS = 1 << 4, /* it tests those; a lab with NICs under test runs no other */
	WEIR_NEEDS_KNOWN_BUFFER = 1
				  << 5, /* it judges thresholds, so they must not be `estimated` */
	/* What the tester's ports must be able to do: see nic_limits.h. */
	WEIR_NEEDS_STORMS = 1 << 6, /* they send pause frames */
	WEIR_NEEDS_PAUSES_SEEN = 1 << 7, /* they read, time or ignore the DUT's pause frames */
	WEIR_NEEDS_OBEDIENCE = 1 << 8, /* they obey those, if a class is lossless */
	WEIR_NEEDS_ORDER = 1 << 9, /* they keep the order between flows */
	WEIR_NEEDS_COUNTERS = 1 << 10, /* it reads the DUT's own, which live takes --dut */
	WEIR_NEEDS_ONE_SWITCH = 1 << 11, /* it cannot be run in a fabric */
	WEIR_NEEDS_TRIMMING = 1 << 12, /* it is run for each priority that trims */
};

/* How a test comes to cover every port. */
enum weir_test_coverage {
	WEIR_COVERS_PORTS_IN_TURN, /* it loads the shared buffer, or the tester's CPU */
	WEIR_COVERS_PORTS_AT_ONCE, /* it sends little, so cases that share no port run together */
	WEIR_COVERS_GROUPS, /* one case covers several ports: those from `role` on */
	WEIR_COVERS_SWITCH, /* there is only one case, on the first ports */
	WEIR_COVERS_FABRIC, /* one case has every port, and itself lists those that it covered */
};

struct weir_test {
	const char *name;
	const char *summary;
	unsigned int ports; /* the least that it needs */
	unsigned int needs;
	/* Returns 0 once it has a verdict, or the error of weir_case_run(). */
	int (*run)(struct weir_case *c);
	enum weir_test_coverage coverage;
	unsigned int most_ports; /* that a case can use; 0: as many as a trial has */
	unsigned int role; /* the number, within a case, of the port under test */
	bool need_not_obey; /* the test applies to that port even if it ignores pauses */
	bool tests_mtu; /* its partner's MTU matters, and not its speed */
	bool all_priorities; /* one case covers every lossless priority */
	bool also_without_pfc; /* it has another procedure for a queue that no pause holds */
	/* In a fabric, it runs end to end on up to this many ports. 0: within each edge switch. */
	unsigned int fabric_ports;
	bool is_benchmark; /* it runs only when named, and crosses a fabric however slow that is */
};

static inline bool weir_test_crosses_fabric(const struct weir_test *test,
					    const struct weir_tester_setup *tester)
{
	return tester->fabric != NULL && test->fabric_ports != 0;
}

/* What the test needs for a queue that pauses hold, or for one that they do not. */
static inline unsigned int weir_test_needs(const struct weir_test *test, bool has_pfc)
{
	const unsigned int pfc = WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN;

	return has_pfc || !test->also_without_pfc ? test->needs : test->needs & ~pfc;
}

/* Whether each port has a case, and so a verdict, of its own. */
static inline bool weir_test_is_by_port(const struct weir_test *test)
{
	return test->coverage == WEIR_COVERS_PORTS_IN_TURN ||
	       test->coverage == WEIR_COVERS_PORTS_AT_ONCE;
}

/* Each table ends with a test that has no name. */
extern const struct weir_test weir_pfc_tests[];
extern const struct weir_test weir_watchdog_tests[];
extern const struct weir_test weir_ecn_tests[];
extern const struct weir_test weir_qos_tests[];
extern const struct weir_test weir_trimming_tests[];
extern const struct weir_test weir_rfc2544_tests[];
extern const struct weir_test weir_rfc8239_tests[];
extern const struct weir_test weir_roce_tests[];
extern const struct weir_test weir_counters_tests[];
extern const struct weir_test weir_fabric_tests[];
extern const struct weir_test weir_training_tests[];
extern const struct weir_test weir_nic_tests[];

/* An empty entry for a case. */
json_t *weir_case_new_entry(void);

/* Adds a storm in which `port` pauses the case's priority, and then ends the pause with an XON. */
struct weir_trial_storm *weir_case_add_storm(const struct weir_case *c, struct weir_trial *trial,
					     unsigned int port, uint64_t start_ps,
					     uint64_t duration_ps);
int weir_case_run(struct weir_case *c, struct weir_trial *trial);
/*
 * Finishes a case, given what its `run` returned. One that neither failed nor measured anything is
 * skipped. Returns 0, -EAGAIN if the case is invalid, or an error that ends the suite.
 */
int weir_case_conclude(struct weir_case *c, int rc);

/*
 * A key ends in its unit; bytes and frames are rounded. A NAN becomes null, and a note should say
 * why. `error` is how far off the measurement can be, or NAN.
 */
void weir_case_measured(struct weir_case *c, const char *key, double value, double error);
void weir_case_expected(struct weir_case *c, const char *key, double value);
/* Records a count that should be 0. The caller fails the case if it is not. */
void weir_case_expect_none(struct weir_case *c, const char *key, uint64_t count);
/*
 * Records a measured and an expected value. If they differ by more than `error` plus `tolerance`,
 * it fails the case with a reason that names `what`, and returns false.
 */
bool weir_case_compare(struct weir_case *c, const char *what, const char *key, double value,
		       double error, double expected, double tolerance);

/* A quantity with its unit, for use in one of the sentences below. */
#define WEIR_SHOW_TIME(seconds) weir_format_time(seconds, (char[WEIR_QUANTITY_BYTES]){0})
#define WEIR_SHOW_RATE(bps) weir_format_rate((double)(bps), (char[WEIR_QUANTITY_BYTES]){0})
#define WEIR_SHOW_SIZE(bytes) weir_format_size((double)(bytes), (char[WEIR_QUANTITY_BYTES]){0})

/* Each takes one plain sentence, without a capital or a full stop. */
void weir_case_fail(struct weir_case *c, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void weir_case_skip(struct weir_case *c, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void weir_case_note(struct weir_case *c, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
