/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/faults.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "reader/changes.h"

/* Whether an override's path is `group`, or lies under it. `group` may have wildcards. */
static bool is_under(const char *override, const char *group)
{
	char pattern[4 * WEIR_NAME_BYTES];

	snprintf(pattern, sizeof(pattern), "*([ \t])%s[.= \t]*", group);
	return fnmatch(pattern, override, FNM_EXTMATCH) == 0;
}

static int path_length(const char *override)
{
	return (int)strcspn(override, "=");
}

/* In a rehearsal of the NIC tests, weir's hosts stand in for the NICs, and so take faults too. */
static bool hosts_are_under_test(const struct weir_lab *lab)
{
	return lab->nics != NULL;
}

int weir_fault_check(const struct weir_lab *lab, const char *fault, struct weir_error *err)
{
	if (weir_override_is_of_profile(fault))
		return WEIR_FAIL(
			err, EINVAL,
			"--fault %.*s: a fault changes the switch, and this is a key of the "
			"profile; use --set",
			path_length(fault), fault);
	if (!hosts_are_under_test(lab) && is_under(fault, "hosts") &&
	    !is_under(fault, "hosts.*([!.]).@(speed|delay)"))
		return WEIR_FAIL(err, EINVAL,
				 "--fault %.*s: a fault changes the switch, and this is a key of a "
				 "host; use --set",
				 path_length(fault), fault);
	return 0;
}

static int check_shape(const struct weir_lab *lab, const struct weir_lab *faulty,
		       struct weir_error *err)
{
	bool same = weir_labs_have_same_ports(lab, faulty) &&
		    (lab->nics == NULL) == (faulty->nics == NULL);

	for (uint32_t i = 0; same && i < lab->port_count; i++)
		same = lab->ports[i].peer == faulty->ports[i].peer;
	if (same)
		return 0;
	return WEIR_FAIL(
		err, EINVAL,
		"--fault may change the switch's settings, but not the lab's nodes or ports, "
		"or how they are cabled");
}

#define SWAP(a, b) \
	do { \
		const __typeof__(a) swapped = (a); \
		(a) = (b); \
		(b) = swapped; \
	} while (0)

/* Keys in `defaults` reach the hosts too, so this gives `faulty` the hosts of `lab`. */
static void restore_hosts(struct weir_lab *faulty, struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (lab->nodes[i].kind != WEIR_NODE_HOST)
			continue;

		struct weir_port_spec *port = &lab->ports[lab->nodes[i].first_port];
		struct weir_port_spec *faulty_port = &faulty->ports[lab->nodes[i].first_port];

		/* The two ends of a link share its speed and delay. */
		port->speed_bps = faulty_port->speed_bps;
		port->delay_ps = faulty_port->delay_ps;
		port->watched = faulty_port->watched;
		SWAP(*port, *faulty_port);
		SWAP(lab->nodes[i], faulty->nodes[i]);
	}
}

int weir_faults_adopt(struct weir_lab *lab, struct weir_lab *faulty, struct weir_error *err)
{
	if (check_shape(lab, faulty, err) != 0)
		return -EINVAL;
	if (!hosts_are_under_test(lab))
		restore_hosts(faulty, lab);
	SWAP(*lab, *faulty);
	return 0;
}

int weir_faults_check_live(const struct weir_lab *lab, const struct weir_spec_source *source,
			   struct weir_error *err)
{
	bool has_own_switch = hosts_are_under_test(lab);

	for (uint32_t n = 0; n < lab->node_count && lab->nodes[n].kind == WEIR_NODE_SWITCH; n++) {
		const struct weir_node_spec *node = &lab->nodes[n];
		char group[2 * WEIR_NAME_BYTES];

		has_own_switch |= !node->sw.external;
		snprintf(group, sizeof(group), "switches.%s", node->name);
		for (unsigned int i = 0; node->sw.external && i < source->fault_count; i++) {
			if (is_under(source->faults[i], group))
				return WEIR_FAIL(
					err, EINVAL,
					"--fault changes weir's own switch, but %s is external; "
					"rehearse the fault in virtual time",
					node->name);
		}
	}
	if (has_own_switch || source->fault_count == 0)
		return 0;
	return WEIR_FAIL(err, EINVAL,
			 "--fault changes weir's own switch, but weir runs no switch of %s; "
			 "rehearse the fault in virtual time",
			 lab->path);
}
