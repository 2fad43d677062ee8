/* SPDX-License-Identifier: BSD-3-Clause */
/* One result from all processes. The leader adds the others' figures to its own, and collects. */
#include <stdlib.h>

#include "mpi/comm_state.h"
#include "stats/log.h"
#include "stats/snapshot.h"

/* A latency is given only if it is at least this many times the uncertainty of its clocks. */
#define LEAST_CERTAINTY 2

/* What a process says of itself. Its snapshot follows, and after a run its workload and series. */
struct account {
	struct weir_tester tester; /* whose `links` is the next */
	char links[16];
	struct weir_punctuality punctuality;
	double offset_s;
};

int weir_comm_end(struct weir_comm *comm, uint64_t *end_ps, struct weir_error *err)
{
	if (weir_comm_leads(comm)) {
		for (int from = 1; from < comm->count; from++) {
			uint64_t theirs_ps = 0;

			weir_comm_expect(comm, from, WEIR_COMM_END, &theirs_ps, sizeof(theirs_ps));
			*end_ps = RTE_MAX(*end_ps, theirs_ps);
		}
		weir_comm_announce(comm, WEIR_COMM_END, end_ps, sizeof(*end_ps));
	} else {
		weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_END, end_ps, sizeof(*end_ps));
		weir_comm_expect(comm, WEIR_LEADER, WEIR_COMM_END, end_ps, sizeof(*end_ps));
	}
	comm->has_run = true;
	weir_comm_check_clocks(comm);
	return weir_comm_check(comm, err);
}

static struct account own_account(const struct weir_comm *comm,
				  const struct weir_observed *observed)
{
	struct account account = {
		.tester = observed->tester,
		.punctuality = weir_workload_punctuality(observed->workload),
		.offset_s = comm->offset_s,
	};

	snprintf(account.links, sizeof(account.links), "%s", observed->tester.links);
	return account;
}

static void contribute(struct weir_comm *comm, const struct weir_network *network,
		       const struct weir_observed *observed)
{
	const struct account account = own_account(comm, observed);
	char *bytes = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&bytes, &size);

	if (out == NULL) {
		weir_comm_fail_with(comm, -ENOMEM, comm->process);
		return;
	}
	fwrite(&account, sizeof(account), 1, out);
	weir_snapshot_export(observed->snapshot, out);
	if (comm->has_run) {
		weir_workload_export(observed->workload, out);
		weir_series_export(observed->series, out);
	}
	if ((ferror(out) | fclose(out)) != 0)
		weir_comm_fail_with(comm, -ENOMEM, comm->process);
	weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_FIGURES, bytes, size);
	free(bytes);

	/* The nodes go as JSON too, for what the watchers and LLDP add to them. */
	json_t *part = weir_result_collect_nodes(observed);

	if (json_object_set(part, "log", observed->log) != 0 ||
	    !weir_network_annotate(network, part))
		weir_comm_fail_with(comm, -ENOMEM, comm->process);
	weir_comm_say_json(comm, WEIR_LEADER, WEIR_COMM_NODES, part);
}

static int import_figures(const struct weir_comm *comm, struct weir_network *network,
			  struct weir_snapshot *snapshot, const struct weir_mpi_message *message,
			  struct account *account)
{
	FILE *in = fmemopen(message->bytes, message->size, "r");

	if (in == NULL)
		return -ENOMEM;

	int rc = fread(account, sizeof(*account), 1, in) == 1 ? weir_snapshot_import(snapshot, in)
							      : -EPROTO;

	if (rc == 0 && comm->has_run)
		rc = weir_workload_import(network->run.workload, in)
			     ?: weir_series_import(&network->run.series, in);
	fclose(in);
	return rc;
}

static void add_tester(struct weir_tester *sum, const struct account *account)
{
	const struct weir_tester *part = &account->tester;

	sum->workers += part->workers;
	if (strncmp(sum->links, account->links, sizeof(account->links)) != 0)
		sum->links = "mixed";
	sum->slack_bytes += part->slack_bytes;
	weir_lateness_add(&sum->lateness, &part->lateness);
	sum->longest_poll_gap_ps = RTE_MAX(sum->longest_poll_gap_ps, part->longest_poll_gap_ps);
	sum->device_drops += part->device_drops;
	sum->ran_dry |= part->ran_dry;
	sum->rx_nombuf |= part->rx_nombuf;
	sum->interrupted |= part->interrupted;
	sum->abandoned |= part->abandoned;
}

/* Adds another process's figures to ours, and its nodes to `nodes`. */
static int take_in(struct weir_comm *comm, int from, struct weir_network *network,
		   struct weir_observed *all, struct account *account, json_t *nodes)
{
	struct weir_mpi_message message = {0};
	json_t *part;

	if (weir_comm_await(comm, from, WEIR_COMM_FIGURES, &message) != 0)
		return comm->failure;

	const int rc = import_figures(comm, network, all->snapshot, &message, account);

	free(message.bytes);
	if (rc != 0)
		return weir_comm_fail_with(comm, rc, from);
	add_tester(&all->tester, account);
	if (weir_comm_expect_json(comm, from, WEIR_COMM_NODES, &part) != 0)
		return comm->failure;
	if (comm->has_run)
		weir_log_json_merge(network->run.log, json_object_get(part, "log"));

	const int failed = json_object_update(nodes, json_object_get(part, "nodes"));

	json_decref(part);
	return failed ? weir_comm_fail_with(comm, -ENOMEM, from) : 0;
}

/* Of a time that one process takes from another's. */
static uint64_t between_ps(const struct weir_comm *comm, uint32_t a, uint32_t b)
{
	return a == b ? 0 : comm->followers[a].uncertainty_ps + comm->followers[b].uncertainty_ps;
}

/* Of the worst edge of a graph, or without one of the worst pair of processes. */
static uint64_t uncertainty_ps(const struct weir_comm *comm, const struct weir_graph *graph)
{
	uint64_t most_ps = 0;

	for (uint32_t i = 0; graph != NULL && i < graph->edge_count; i++)
		most_ps = RTE_MAX(most_ps, between_ps(comm, comm->owners[graph->edges[i].from.node],
						      comm->owners[graph->edges[i].to.node]));
	for (uint32_t a = 0; graph == NULL && a < (uint32_t)comm->count; a++) {
		for (uint32_t b = 0; b < a; b++)
			most_ps = RTE_MAX(most_ps, between_ps(comm, a, b));
	}
	return most_ps;
}

/* Returns 0 or -1, as jansson does. */
static int qualify_job(const struct weir_comm *comm, const struct weir_workload *workload,
		       uint32_t index, json_t *job)
{
	const double doubt_s =
		weir_seconds(uncertainty_ps(comm, weir_workload_graph(workload, index)));
	json_t *latency = json_object_get(job, "latency"), *value;
	const char *key;

	if (latency == NULL)
		return 0;
	json_object_foreach(latency, key, value) {
		if (json_number_value(value) < LEAST_CERTAINTY * doubt_s)
			json_object_set_new(latency, key, json_null());
	}
	return json_object_update_new(
		job, json_pack("{s:f, s:f}", "latency_uncertainty_s", doubt_s, "barrier_s",
			       weir_seconds(comm->tallies[index].barrier_ps)));
}

static json_t *span_json(uint64_t from_ps, uint64_t to_ps)
{
	return from_ps != WEIR_NEVER && to_ps != WEIR_NEVER
		       ? json_real(weir_seconds(weir_time_before(to_ps, from_ps)))
		       : json_null();
}

static json_t *describe_process(const struct weir_comm *comm, int process,
				const struct account *account, uint64_t start_ps)
{
	const struct weir_lab *lab = &comm->spec->lab;
	json_t *hosts = json_array();

	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (comm->owners[node] == (uint32_t)process)
			json_array_append_new(hosts, json_string(lab->nodes[node].name));
	}
	return json_pack("{s:i, s:o?, s:o, s:i, s:o, s:f, s:f}", "process", process, "machine",
			 json_string(comm->members[process].machine), "hosts", hosts, "workers",
			 (int)account->tester.workers, "start_delay_s",
			 span_json(start_ps, account->punctuality.last_ps), "clock_offset_s",
			 account->offset_s, "clock_uncertainty_s",
			 weir_seconds(comm->followers[process].uncertainty_ps));
}

static int describe(const struct weir_comm *comm, const struct weir_workload *workload,
		    const struct account *accounts, json_t *result)
{
	const struct weir_profile *profile = &comm->spec->profile;
	struct weir_punctuality all = {.first_ps = WEIR_NEVER};
	json_t *members = json_array();
	int rc = 0;

	for (int i = 0; i < comm->count; i++) {
		all.first_ps = RTE_MIN(all.first_ps, accounts[i].punctuality.first_ps);
		all.last_ps = RTE_MAX(all.last_ps, accounts[i].punctuality.last_ps);
		all.late_ps = RTE_MAX(all.late_ps, accounts[i].punctuality.late_ps);
		rc |= json_array_append_new(
			members,
			describe_process(comm, i, &accounts[i], weir_workload_start_ps(workload)));
	}
	for (uint32_t i = 0; i < profile->job_count; i++)
		rc |= qualify_job(
			comm, workload, i,
			json_object_get(json_object_get(result, "jobs"), profile->jobs[i].name));
	return rc |
	       json_object_set_new(result, "mpi",
				   json_pack("{s:i, s:o, s:f, s:f, s:o}", "processes", comm->count,
					     "start_skew_s", span_json(all.first_ps, all.last_ps),
					     "iteration_skew_s", weir_seconds(all.late_ps),
					     "clock_uncertainty_s",
					     weir_seconds(uncertainty_ps(comm, NULL)), "members",
					     members));
}

static json_t *collect(struct weir_comm *comm, struct weir_network *network,
		       struct weir_observed *all, struct account *accounts, json_t *nodes)
{
	accounts[WEIR_LEADER] = own_account(comm, all);
	for (int from = 1; from < comm->count; from++) {
		if (take_in(comm, from, network, all, &accounts[from], nodes) != 0)
			return NULL;
	}
	if (comm->has_run)
		weir_series_align(&network->run.series, all->elapsed_ps);

	json_t *result = weir_result_collect(all);

	if (json_object_update(json_object_get(result, "nodes"), nodes) == 0 &&
	    weir_network_annotate(network, result) &&
	    describe(comm, all->workload, accounts, result) == 0)
		return result;
	json_decref(result);
	return NULL;
}

int weir_comm_collect(struct weir_comm *comm, struct weir_network *network,
		      const struct weir_observed *observed, json_t **result, struct weir_error *err)
{
	*result = NULL;
	if (!weir_comm_leads(comm)) {
		contribute(comm, network, observed);
		return weir_comm_check(comm, err);
	}

	struct account *accounts = calloc((size_t)comm->count, sizeof(*accounts));
	struct weir_observed all = *observed;
	json_t *nodes = json_object();

	if (accounts != NULL && nodes != NULL)
		*result = collect(comm, network, &all, accounts, nodes);
	if (*result == NULL)
		weir_comm_fail_with(comm, -ENOMEM, comm->process);
	json_decref(nodes);
	free(accounts);
	return weir_comm_check(comm, err);
}
