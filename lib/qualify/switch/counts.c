/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/counts.h"

#include "dut/device.h"

/* Sets *figures, unless it fails. */
static int read_device(struct weir_counts *counts, double since_s, json_t **figures,
		       struct weir_error *err)
{
	const struct weir_tester_setup *tester = counts->tester;
	const int rc =
		weir_dut_read_after(tester->device, since_s, WEIR_DUT_FRESH_COUNTERS, &counts->span,
				    (struct weir_dut_stop){.signalled = tester->stop}, err);

	if (rc == 0)
		*figures = weir_dut_span_figures(&counts->span);
	return rc == 0 || rc == -EINTR ? rc : -ENODATA;
}

int weir_counts_begin(struct weir_counts *counts, struct weir_case *c, unsigned int priority)
{
	const struct weir_tester_setup *tester = c->tester;
	json_auto_t *figures = NULL;

	*counts = (struct weir_counts){.tester = tester, .priority = priority};
	if (tester->device == NULL)
		return 0;

	const int rc =
		read_device(counts, weir_testbed_idle_since_s(tester->testbed), &figures, c->err);
	json_t *ports = json_object_get(figures, "ports");

	for (unsigned int i = 0; rc == 0 && !c->skipped && i < tester->port_count; i++) {
		const char *name = weir_dut_port(tester, i)->name;

		if (json_object_get(ports, name) == NULL)
			weir_case_skip(c,
				       "the device has no port %s; name the lab's ports as the "
				       "device does, such as %s",
				       name, json_object_iter_key(json_object_iter(ports)) ?: "");
	}
	return rc;
}

/* In virtual time each trial has a new switch, which counts from 0. */
void weir_counts_add_trial(struct weir_counts *counts)
{
	const struct weir_tester_setup *tester = counts->tester;

	for (unsigned int i = 0; tester->device == NULL && i < tester->port_count; i++) {
		const struct weir_port *port =
			weir_testbed_model_port(tester->testbed, weir_tester_port(tester, i)->peer);
		const struct weir_priority_counters *own = &port->priorities[counts->priority];
		const uint64_t counted[WEIR_COUNTS] = {
			[WEIR_COUNT_RX] = port->counters.rx_frames,
			[WEIR_COUNT_TX] = port->counters.tx_frames,
			[WEIR_COUNT_TRIMS] = port->counters.trimmed_frames,
			[WEIR_COUNT_TRIMS_TX] = port->counters.trimmed_tx_frames,
			[WEIR_COUNT_QUEUED] = own->tx_frames,
			[WEIR_COUNT_DROPS] = own->queue_drops,
			[WEIR_COUNT_MARKS] = own->ecn_marked_frames,
			[WEIR_COUNT_PFC_RX] = own->xoff_rx_frames,
			[WEIR_COUNT_PFC_TX] = own->xoff_tx_frames,
		};

		for (enum weir_count count = 0; count < WEIR_COUNTS; count++)
			counts->at[i][count] += (double)counted[count];
	}
}

static double count_of(const json_t *part, const char *key)
{
	const json_t *count = json_object_get(part, key);

	return json_is_integer(count) ? (double)json_integer_value(count) : NAN;
}

/*
 * Devices name their queues as they like, so the case's is the one that sent most. Failing that,
 * it is the one with the priority's number.
 */
static const json_t *queue_of(const json_t *port, const char *priority)
{
	json_t *queues = json_object_get(port, "queues"), *queue;
	const json_t *busiest = json_object_get(queues, priority);
	double most = 0;
	const char *name;

	json_object_foreach(queues, name, queue) {
		if (count_of(queue, "tx_frames") > most) {
			most = count_of(queue, "tx_frames");
			busiest = queue;
		}
	}
	return busiest;
}

static void read_port(const json_t *port, unsigned int priority, double at[WEIR_COUNTS])
{
	const char number[] = {(char)('0' + priority), '\0'};
	const json_t *pfc = json_object_get(json_object_get(port, "priorities"), number);
	const json_t *queue = queue_of(port, number);

	at[WEIR_COUNT_RX_DROPS] = count_of(port, "rx_drops");
	at[WEIR_COUNT_RX] = count_of(port, "rx_frames");
	at[WEIR_COUNT_TX] = count_of(port, "tx_frames");
	at[WEIR_COUNT_TRIMS] = count_of(port, "trimmed_frames");
	at[WEIR_COUNT_TRIMS_TX] = count_of(port, "trimmed_tx_frames");
	at[WEIR_COUNT_QUEUED] = count_of(queue, "tx_frames");
	at[WEIR_COUNT_DROPS] = count_of(queue, "drops");
	at[WEIR_COUNT_MARKS] = count_of(queue, "ecn_marked_frames");
	at[WEIR_COUNT_PFC_RX] = count_of(pfc, "pfc_rx_frames");
	at[WEIR_COUNT_PFC_TX] = count_of(pfc, "pfc_tx_frames");
}

int weir_counts_read(struct weir_counts *counts, double since_s, struct weir_error *err)
{
	const struct weir_tester_setup *tester = counts->tester;
	json_auto_t *figures = NULL;

	if (tester->device == NULL)
		return 0;

	const int rc = read_device(counts, since_s, &figures, err);
	const json_t *doubt = json_array_get(json_object_get(figures, "doubts"), 0);

	if (rc != 0)
		return rc;
	if (doubt != NULL)
		return WEIR_FAIL(err, EAGAIN, "%s", json_string_value(doubt));
	for (unsigned int i = 0; i < tester->port_count; i++)
		read_port(json_object_get(json_object_get(figures, "ports"),
					  weir_dut_port(tester, i)->name),
			  counts->priority, counts->at[i]);
	return 0;
}

void weir_counts_free(struct weir_counts *counts)
{
	weir_dut_span_free(&counts->span);
}
