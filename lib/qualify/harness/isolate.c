/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/isolate.h"

#include <glib.h>

#include "text/json_text.h"

#define NOBODY UINT32_MAX
/* With fewer ports than this, some tests leave figures out, and so would pass a faulty port. */
#define FULL_PORTS 3U
#define CONVINCING_PORTS 3

struct isolation {
	struct weir_coverage *coverage;
	bool *excluded; /* by port: it made another port's case fail */
	json_t **entries; /* by excluded port: the entry of the case that it failed */
};

/*
 * Runs the port's case without the excluded partners. *finding is left empty if those that remain
 * are too few or too slow to repeat the load of the first run.
 */
static int retry(struct isolation *isolation, unsigned int port, struct weir_port_finding *finding)
{
	struct weir_coverage *coverage = isolation->coverage;
	const struct weir_tester_setup *tester = coverage->tester;
	const struct weir_roles *before = &coverage->findings[port].roles;
	const struct weir_roles roles = weir_roles_choose(
		tester, coverage->test, coverage->priority, port, isolation->excluded);
	const unsigned int least =
		RTE_MIN(before->count, RTE_MAX(coverage->test->ports, FULL_PORTS));

	*finding = (struct weir_port_finding){0};
	if (roles.count < least)
		return 0;
	for (unsigned int role = 0; role < least; role++) {
		if (weir_tester_speed_bps(tester, roles.ports[role]) <
		    RTE_MIN(weir_tester_speed_bps(tester, port),
			    weir_tester_speed_bps(tester, before->ports[role])))
			return 0;
	}
	return weir_coverage_retry(coverage, &roles, finding);
}

/* The partner that took part in this role, or NOBODY. */
static unsigned int partner_in(const struct weir_port_finding *finding, unsigned int port,
			       unsigned int role)
{
	return (finding->used_roles >> role & 1) != 0 && finding->roles.ports[role] != port
		       ? finding->roles.ports[role]
		       : NOBODY;
}

static void replace(struct weir_port_finding *finding, const struct weir_port_finding *by)
{
	json_decref(finding->entry);
	*finding = *by;
}

static bool had_culprit(const struct isolation *isolation, unsigned int port)
{
	const struct weir_port_finding *finding = &isolation->coverage->findings[port];

	for (unsigned int role = 0; role < finding->roles.count; role++) {
		const unsigned int partner = partner_in(finding, port, role);

		if (partner != NOBODY && isolation->excluded[partner])
			return true;
	}
	return false;
}

/* Tries a failed case again without the partners that are already known to be at fault. */
static int avoid_culprits(struct isolation *isolation, unsigned int port)
{
	struct weir_port_finding again;
	const int rc = retry(isolation, port, &again);

	if (again.outcome == WEIR_OUTCOME_PASS || again.outcome == WEIR_OUTCOME_FAIL)
		replace(&isolation->coverage->findings[port], &again);
	else
		json_decref(again.entry);
	return rc;
}

/* Excludes the partner that made this port's case fail, and keeps the case's reasons for it. */
static void attribute_to(struct isolation *isolation, unsigned int culprit, unsigned int port)
{
	struct weir_coverage *coverage = isolation->coverage;
	json_t *entry = coverage->findings[port].entry,
	       *reasons = json_object_get(entry, "reasons");

	isolation->excluded[culprit] = true;
	isolation->entries[culprit] = json_incref(entry);
	for (size_t i = 0; i < json_array_size(reasons); i++) {
		json_t *reason = weir_json_text("as a partner of %s: %s",
						weir_dut_port_name(coverage->tester, port),
						json_string_value(json_array_get(reasons, i)));

		json_array_set_new(reasons, i, reason);
	}
}

/* A partner is at fault if it is the only one without which the case passes. */
static int find_culprit(struct isolation *isolation, unsigned int port)
{
	struct weir_port_finding *finding = &isolation->coverage->findings[port], cured = {0},
				 again;
	unsigned int culprit = NOBODY, cures = 0;
	bool tried_all = true;
	int rc = 0;

	for (unsigned int role = 0; rc == 0 && cures < 2 && role < finding->roles.count; role++) {
		const unsigned int partner = partner_in(finding, port, role);

		if (partner == NOBODY || isolation->excluded[partner])
			continue;
		isolation->excluded[partner] = true;
		rc = retry(isolation, port, &again);
		isolation->excluded[partner] = false;
		tried_all &=
			again.outcome == WEIR_OUTCOME_PASS || again.outcome == WEIR_OUTCOME_FAIL;
		if (again.outcome == WEIR_OUTCOME_PASS && cures++ == 0) {
			cured = again;
			culprit = partner;
		} else {
			json_decref(again.entry);
		}
	}
	if (cures != 1) {
		if (cures > 1 || !tried_all)
			json_array_append_new(
				json_object_get(finding->entry, "notes"),
				json_string("the fault may be at a partner port in this test: the "
					    "other ports could not show which"));
		json_decref(cured.entry);
		return rc;
	}
	attribute_to(isolation, culprit, port);
	replace(finding, &cured);
	return rc;
}

static bool any_passed(const struct weir_coverage *coverage)
{
	for (unsigned int port = 0; port < coverage->tester->port_count; port++) {
		if (coverage->findings[port].outcome == WEIR_OUTCOME_PASS)
			return true;
	}
	return false;
}

static bool has_failed(const struct weir_coverage *coverage, unsigned int port)
{
	return coverage->findings[port].outcome == WEIR_OUTCOME_FAIL;
}

static int examine(struct isolation *isolation, unsigned int port)
{
	const int rc = had_culprit(isolation, port) ? avoid_culprits(isolation, port) : 0;

	return rc == 0 && has_failed(isolation->coverage, port) && !isolation->excluded[port]
		       ? find_culprit(isolation, port)
		       : rc;
}

static int isolate(struct isolation *isolation)
{
	struct weir_coverage *coverage = isolation->coverage;
	unsigned int confirmed = 0;
	int rc = 0;

	for (unsigned int n = 0; rc == 0 && n < coverage->tester->port_count; n++) {
		const unsigned int port = weir_coverage_port(coverage, n);

		if (has_failed(coverage, port))
			rc = examine(isolation, port);
		/*
		 * If several ports fail whatever their partners, and none passes, it is the switch.
		 */
		if (has_failed(coverage, port) && ++confirmed >= CONVINCING_PORTS &&
		    !any_passed(coverage))
			break;
	}
	/* A case with two faulty partners can be explained only once one of them is known. */
	for (unsigned int port = 0; rc == 0 && port < coverage->tester->port_count; port++) {
		if (has_failed(coverage, port) && had_culprit(isolation, port))
			rc = examine(isolation, port);
	}
	return rc;
}

int weir_coverage_isolate_faults(struct weir_coverage *coverage)
{
	const unsigned int ports = coverage->tester->port_count;

	if (!weir_test_is_by_port(coverage->test) ||
	    weir_test_crosses_fabric(coverage->test, coverage->tester))
		return 0;

	struct isolation isolation = {coverage, g_new0(bool, ports), g_new0(json_t *, ports)};
	const int rc = isolate(&isolation);

	for (unsigned int port = 0; port < ports; port++) {
		struct weir_port_finding *finding = &coverage->findings[port];

		/* A faulty partner that passed its own case is given the failure that it caused. */
		if (isolation.excluded[port] && finding->outcome != WEIR_OUTCOME_FAIL)
			replace(finding,
				&(struct weir_port_finding){.outcome = WEIR_OUTCOME_FAIL,
							    .entry = isolation.entries[port]});
		else
			json_decref(isolation.entries[port]);
	}
	g_free(isolation.excluded);
	g_free(isolation.entries);
	return rc;
}
