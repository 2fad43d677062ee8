/* SPDX-License-Identifier: BSD-3-Clause */
/* The learner's ports, and the order of its steps. */
#include "qualify/learn/learner.h"

#include <glib.h>

#include "qualify/harness/load.h"
#include "qualify/harness/nic_limits.h"
#include "text/json_text.h"

#define LEAST_PORTS 3

const struct weir_learn_step weir_learn_steps[] = {
	{"learn-mtu", "learn", "Finds the longest packet that each port carries", weir_learn_mtu,
	 .is_essential = true},
	{"learn-latency", "learn",
	 "Finds the latency of an idle switch, and whether it cuts through", weir_learn_latency,
	 .is_essential = true},
	{"learn-classes", "learn",
	 "Finds which code points share a queue, and which queues are lossless or strict",
	 weir_learn_classes, .is_essential = true},
	{"learn-trimming", "learn", "Finds whether a full lossy queue cuts frames short",
	 weir_learn_trimming, .may_not_apply = true},
	{"learn-scheduler", "learn", "Finds the weights of the classes that are not strict",
	 weir_learn_scheduler, .may_not_apply = true},
	{"learn-watchdog", "learn",
	 "Finds how long a pause storm lasts before the switch acts, and what it does",
	 weir_learn_watchdog, .may_not_apply = true},
	{"learn-buffer", "learn",
	 "Finds the cell, the buffer's size, and each class's thresholds and headroom",
	 weir_learn_buffer, .is_essential = false},
	{"learn-queueing", "learn",
	 "Finds whether an egress is one FIFO, or serves its ingress ports in turn",
	 weir_learn_queueing, .may_not_apply = true},
	{"learn-ecn", "learn", "Finds each class's ECN marking curve", weir_learn_ecn,
	 .is_essential = false},
	{"twin-incast", "twin", "The twin predicts an incast that only PFC holds back",
	 weir_learn_twin_incast, .may_not_apply = true},
	{"twin-dcqcn", "twin", "The twin predicts an incast under DCQCN", weir_learn_twin_dcqcn,
	 .may_not_apply = true},
	{"twin-mixed", "twin", "The twin predicts bursts of every class at once",
	 weir_learn_twin_mixed, .may_not_apply = true},
	{0},
};

static int check_shape(const struct weir_lab *lab, struct weir_error *err)
{
	unsigned int switches = 0;

	for (uint32_t i = 0; i < lab->node_count; i++)
		switches += lab->nodes[i].kind == WEIR_NODE_SWITCH;
	if (switches != 1 || lab->node_count < 1 + LEAST_PORTS)
		return WEIR_FAIL(err, EINVAL,
				 "%s: --learn needs one switch with at least %d hosts, and the lab "
				 "has %u switches and %u hosts",
				 lab->path, LEAST_PORTS, switches, lab->node_count - switches);
	return 0;
}

int weir_learner_create(struct weir_learner **learner, json_t *wiring, const char *wiring_path,
			const char *learned_path, struct weir_error *err)
{
	struct weir_learner *made = g_new0(struct weir_learner, 1);
	const struct weir_spec_source source = {
		.lab_path = wiring_path, .lab_data = wiring, .hosts_stand_alone = true};

	*learner = made;
	made->path = learned_path;
	made->settings = json_deep_copy(wiring);
	made->figures = json_object();
	made->gaps = json_array();
	return weir_spec_load(&made->known, &source, err) ?: check_shape(&made->known.lab, err);
}

void weir_learner_free(struct weir_learner *learner)
{
	if (learner == NULL)
		return;
	weir_spec_free(&learner->known);
	weir_spec_free(&learner->twin);
	json_decref(learner->settings);
	json_decref(learner->figures);
	json_decref(learner->gaps);
	free(learner->text);
	g_free(learner);
}

const struct weir_spec *weir_learner_spec(const struct weir_learner *learner)
{
	return &learner->known;
}

unsigned int weir_learn_priorities(const struct weir_learner *learner)
{
	unsigned int mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		mask |= (unsigned int)(learner->codes[p] != 0) << p;
	return mask;
}

struct weir_port_spec *weir_learn_dut_port(struct weir_learner *learner,
					   const struct weir_tester_setup *tester,
					   unsigned int port)
{
	return &learner->known.lab.ports[weir_tester_port(tester, port)->peer];
}

/* The speed that most ports have; of two such, the lower, which the other ports can overload. */
static uint64_t commonest_speed_bps(const struct weir_tester_setup *tester)
{
	uint64_t best_bps = 0;
	unsigned int most = 0;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const uint64_t speed_bps = weir_tester_speed_bps(tester, i);
		unsigned int count = 0;

		for (unsigned int n = 0; n < tester->port_count; n++)
			count += weir_tester_speed_bps(tester, n) == speed_bps;
		if (count > most || (count == most && speed_bps < best_bps)) {
			most = count;
			best_bps = speed_bps;
		}
	}
	return best_bps;
}

/* Adds the ports whose speed is in a range, while there is room. Returns the new count. */
static unsigned int add_ports(struct weir_learner *learner, unsigned int count, uint64_t least_bps,
			      uint64_t most_bps)
{
	for (unsigned int i = 0; i < learner->tester->port_count && count < WEIR_LEARN_PORTS; i++) {
		const uint64_t speed_bps = weir_tester_speed_bps(learner->tester, i);

		if (speed_bps >= least_bps && speed_bps <= most_bps)
			learner->bench_hosts[count++] = learner->tester->hosts[i];
	}
	return count;
}

/* Takes the ports of the commonest speed. If those are too few, it takes all, the slowest first. */
static void choose_bench(struct weir_learner *learner)
{
	const uint64_t usual_bps = commonest_speed_bps(learner->tester);
	const uint64_t slowest_bps =
		weir_load_line_bps(learner->tester, learner->tester->port_count);
	unsigned int count = add_ports(learner, 0, usual_bps, usual_bps);

	if (count < LEAST_PORTS)
		count = add_ports(learner, add_ports(learner, 0, slowest_bps, slowest_bps),
				  slowest_bps + 1, UINT64_MAX);
	learner->bench = weir_tester_subset(learner->tester, learner->bench_hosts, count);
}

static int check_nics(const struct weir_tester_setup *tester, struct weir_error *err)
{
	const struct weir_test needs = {.needs = WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN |
						 WEIR_NEEDS_ORDER};

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const struct weir_capabilities capabilities = weir_tester_capabilities(tester, i);
		const char *obstacle = weir_test_obstacle(&needs, tester->lab, &capabilities);

		if (obstacle != NULL)
			return WEIR_FAIL(err, ENOTSUP,
					 "--learn cannot use %s, which %s; see weir probe",
					 weir_tester_name(tester, i), obstacle);
	}
	return 0;
}

int weir_learner_attach(struct weir_learner *learner, struct weir_tester_setup *tester,
			struct weir_error *err)
{
	struct weir_lab *lab = &learner->known.lab;

	learner->tester = tester;
	learner->sw = &lab->nodes[tester->dut - lab->nodes].sw;
	learner->sw->external = true;
	learner->sw->watchdog.enabled = false;
	learner->sw->buffer.size_bytes = WEIR_LEARN_MOST_BUFFER_BYTES;
	/* So the preflight sends only short frames. */
	for (unsigned int i = 0; i < tester->port_count; i++)
		weir_learn_dut_port(learner, tester, i)->mtu_bytes = WEIR_LEARN_LEAST_MTU_BYTES;
	choose_bench(learner);
	return check_nics(tester, err);
}

bool weir_learner_can_go_on(const struct weir_learner *learner)
{
	return !learner->is_stuck;
}

/* Lists the ports that took part in the step, unless it has done so itself. */
static void list_ports(const struct weir_learner *learner, json_t *ports)
{
	if (json_array_size(ports) > 0)
		return;
	for (unsigned int i = 0; i < learner->bench.port_count; i++) {
		if ((learner->bench.used_ports >> i & 1) != 0)
			json_array_append_new(ports,
					      json_string(weir_dut_port_name(&learner->bench, i)));
	}
}

int weir_learner_take_step(struct weir_learner *learner, const struct weir_learn_step *step,
			   json_t *entry, enum weir_outcome *outcome, struct weir_error *err)
{
	struct weir_case c = {
		.tester = &learner->bench, .err = err, .test = entry, .context = learner};

	learner->bench.used_ports = 0;

	int rc = step->run(&c);

	rc = weir_case_conclude(&c, RTE_MIN(rc, 0));
	*outcome = c.failed    ? WEIR_OUTCOME_FAIL
		   : rc != 0   ? WEIR_OUTCOME_INVALID
		   : c.skipped ? WEIR_OUTCOME_SKIP
			       : WEIR_OUTCOME_PASS;
	list_ports(learner, json_object_get(entry, "ports"));
	if (*outcome != WEIR_OUTCOME_PASS) {
		learner->is_stuck = step->is_essential;
		if (*outcome != WEIR_OUTCOME_SKIP || !step->may_not_apply ||
		    json_object_size(json_object_get(entry, "measured")) > 0)
			json_array_append_new(
				learner->gaps,
				weir_json_text("%s: %s", step->name,
					       json_string_value(json_array_get(
						       json_object_get(entry, "reasons"), 0))));
	}
	if (learner->is_stuck && *outcome == WEIR_OUTCOME_SKIP)
		*outcome = WEIR_OUTCOME_FAIL;
	return rc == -EAGAIN ? 0 : rc;
}

void weir_learner_describe(const struct weir_learner *learner, json_t *result)
{
	json_object_set(result, "lab", learner->settings);
	json_object_set_new(
		result, "learned",
		json_pack("{s:o?, s:O}", "file",
			  learner->text != NULL ? weir_json_text("%s", learner->path) : NULL,
			  "settings", learner->figures));
}

const char *weir_learner_lab_text(const struct weir_learner *learner)
{
	return learner->text;
}
