/* SPDX-License-Identifier: BSD-3-Clause */
/* Before the run: the processes compare their input, and divide the hosts and the CPUs. */
#include <stdlib.h>
#include <unistd.h>

#include "base/rng.h"
#include "ethdev/lcores.h"
#include "mpi/comm_state.h"
#include "mpi/comm_tasks.h"
#include "mpi/division.h"
#include "reader/loader.h"
#include "spec/replay_buffer.h"

#define PATH_BYTES 256

static uint64_t digest(uint64_t sum, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t tag = 0;

		memcpy(&tag, (const char *)bytes + at, RTE_MIN(size - at, sizeof(tag)));
		sum = weir_mix64(sum + tag + 1);
	}
	return sum;
}

/* Of what the jobs have read from files of their own. */
static json_t *job_files(const struct weir_profile *profile)
{
	json_t *files = json_object();

	for (const struct weir_job_spec *job = profile->jobs;
	     job < profile->jobs + profile->job_count; job++) {
		uint64_t sum = digest(0, job->background.points,
				      job->background.point_count * sizeof(struct weir_cdf_point));

		for (uint32_t i = 0; i < job->matrix.flow_count; i++) {
			const struct weir_matrix_flow *flow = &job->matrix.flows[i];
			const uint64_t fields[] = {flow->sender, flow->receiver, flow->bytes,
						   flow->start_ps};

			sum = digest(sum, fields, sizeof(fields));
		}
		if (job->replay.buffer != NULL)
			sum = digest(sum + job->replay.buffer->period_ns, job->replay.buffer->bytes,
				     job->replay.buffer->byte_count);
		json_object_set_new(files, job->name, json_integer((json_int_t)(sum >> 1)));
	}
	return files;
}

/* Each key names its value in an error. */
static json_t *describe_input(const struct weir_spec *spec, const struct weir_run_options *options)
{
	return json_pack("{s:s, s:I, s:f, s:I, s:O, s:O, s:o}", "version of weir", WEIR_VERSION,
			 "--seed", (json_int_t)options->seed, "--slowdown", options->slowdown,
			 "--duration", (json_int_t)options->duration_ps, "lab", spec->lab_settings,
			 "profile", spec->profile_settings, "file of a job",
			 job_files(&spec->profile));
}

/* The order of keys counts, since it numbers the hosts. Adds the first difference to `path`. */
static bool differs(json_t *ours, json_t *theirs, char path[PATH_BYTES])
{
	if (!json_is_object(ours) || !json_is_object(theirs))
		return !json_equal(ours, theirs);

	const size_t length = strlen(path);
	void *a = json_object_iter(ours), *b = json_object_iter(theirs);

	for (; a != NULL || b != NULL;
	     a = json_object_iter_next(ours, a), b = json_object_iter_next(theirs, b)) {
		const bool only_theirs =
			a == NULL ||
			(b != NULL && json_object_get(ours, json_object_iter_key(b)) == NULL);

		snprintf(path + length, PATH_BYTES - length, "%s%s", length > 0 ? "." : "",
			 json_object_iter_key(only_theirs ? b : a));
		if (a == NULL || b == NULL ||
		    strcmp(json_object_iter_key(a), json_object_iter_key(b)) != 0 ||
		    differs(json_object_iter_value(a), json_object_iter_value(b), path))
			return true;
	}
	path[length] = '\0';
	return false;
}

static void compare_input(struct weir_comm *comm, int process, json_t *ours, const json_t *theirs)
{
	const char *what;
	json_t *value;

	json_object_foreach(ours, what, value) {
		char path[PATH_BYTES] = "";
		struct weir_error why;

		if (!differs(value, json_object_get(theirs, what), path))
			continue;
		weir_error_set(&why,
			       "process %d on %s has another %s than process 0 on %s%s%s; give all "
			       "of them the same files and options",
			       process, comm->members[process].machine, what, comm->machine,
			       *path != '\0' ? ", at " : "", path);
		weir_comm_fail(comm, -EINVAL, &why);
		return;
	}
}

static void describe_self(const struct weir_comm *comm, struct weir_member *self,
			  const char *lcores)
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");

	memcpy(self->machine, comm->machine, sizeof(self->machine));
	if (file != NULL) {
		if (fgets(self->boot, sizeof(self->boot), file) == NULL)
			self->boot[0] = '\0';
		fclose(file);
	}
	sched_getaffinity(0, sizeof(self->cpus), &self->cpus);
	self->lcores_digest = lcores != NULL ? digest(0, lcores, strlen(lcores)) | 1 : 0;
	self->nonce = weir_mix64(rte_rdtsc() + (uint64_t)getpid()) | 1;
}

/* Takes over `input`. */
static int introduce(struct weir_comm *comm, json_t *input)
{
	const size_t roster_bytes = (size_t)comm->count * sizeof(*comm->members);

	if (!weir_comm_leads(comm)) {
		weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_MEMBER, &comm->members[comm->process],
			      sizeof(*comm->members));
		weir_comm_say_json(comm, WEIR_LEADER, WEIR_COMM_INPUT, input);
		return weir_comm_expect(comm, WEIR_LEADER, WEIR_COMM_MEMBER, comm->members,
					roster_bytes);
	}
	for (int from = 1; from < comm->count; from++) {
		json_t *theirs;

		weir_comm_expect(comm, from, WEIR_COMM_MEMBER, &comm->members[from],
				 sizeof(*comm->members));
		if (weir_comm_expect_json(comm, from, WEIR_COMM_INPUT, &theirs) == 0)
			compare_input(comm, from, input, theirs);
		json_decref(theirs);
	}
	json_decref(input);
	return weir_comm_announce(comm, WEIR_COMM_MEMBER, comm->members, roster_bytes);
}

int weir_comm_agree(struct weir_comm *comm, json_t *input, struct weir_error *err)
{
	if (comm != NULL && comm->members == NULL)
		comm->members = calloc((size_t)comm->count, sizeof(*comm->members));
	if (comm == NULL || comm->members == NULL) {
		json_decref(input);
		return comm == NULL ? 0 : WEIR_NO_MEMORY(err);
	}
	describe_self(comm, &comm->members[comm->process], NULL);
	introduce(comm, input);
	return weir_comm_check(comm, err);
}

int weir_comm_agree_on_spec(struct weir_comm *comm, const struct weir_spec *spec,
			    const struct weir_run_options *options, struct weir_error *err)
{
	return comm != NULL ? weir_comm_agree(comm, describe_input(spec, options), err) : 0;
}

/* Processes of one machine that were given the same CPUs take a part of them each. */
static int divide_cpus(struct weir_comm *comm, struct weir_run_options *options,
		       struct weir_error *err)
{
	const struct weir_member *self = &comm->members[comm->process];
	unsigned int place = 0, rivals = 0;

	for (int i = 0; i < comm->count; i++) {
		const struct weir_member *other = &comm->members[i];

		if (!weir_comm_shares_kernel(comm, i, comm->process) ||
		    other->lcores_digest != self->lcores_digest ||
		    (options->lcores == NULL && !CPU_EQUAL(&other->cpus, &self->cpus)))
			continue;
		rivals++;
		place += i < comm->process;
	}
	if (rivals == 1)
		return 0;
	if (options->lcores != NULL) {
		const int rc = weir_lcores_part(&comm->lcores, options->lcores, place, rivals, err);

		options->lcores = comm->lcores;
		return rc;
	}

	const cpu_set_t part = weir_cpus_part(&self->cpus, place, rivals);

	sched_setaffinity(0, sizeof(part), &part);
	return 0;
}

/* A request that names no host is kept, and so refused in the usual way. */
static void divide_captures(struct weir_comm *comm, struct weir_run_options *options)
{
	const struct weir_lab *lab = &comm->spec->lab;
	unsigned int count = 0;

	for (unsigned int i = 0; i < options->capture_count; i++) {
		struct weir_error unreported;
		uint32_t port;

		if (weir_lab_find_port(lab, options->captures[i].port, &port, &unreported) != 0 ||
		    lab->nodes[lab->ports[port].node].kind != WEIR_NODE_HOST ||
		    weir_comm_runs(comm, lab->ports[port].node))
			comm->captures[count++] = options->captures[i];
	}
	options->captures = comm->captures;
	options->capture_count = count;
}

int weir_comm_divide(struct weir_comm *comm, const struct weir_spec *spec,
		     struct weir_run_options *options, struct weir_error *err)
{
	json_t *input = describe_input(spec, options);

	comm->spec = spec;
	comm->slowdown = options->slowdown;
	comm->members = calloc((size_t)comm->count, sizeof(*comm->members));
	comm->owners = calloc(spec->lab.node_count, sizeof(*comm->owners));
	comm->captures = calloc(options->capture_count + 1, sizeof(*comm->captures));
	comm->tallies = calloc(spec->profile.job_count, sizeof(*comm->tallies));
	if (input == NULL || comm->members == NULL || comm->owners == NULL ||
	    comm->captures == NULL || comm->tallies == NULL) {
		json_decref(input);
		return WEIR_NO_MEMORY(err);
	}
	describe_self(comm, &comm->members[comm->process], options->lcores);
	if (introduce(comm, input) != 0)
		return weir_comm_check(comm, err);

	int rc = weir_divide_hosts(comm->owners, &spec->lab, (uint32_t)comm->count, err);

	if (rc != 0 || (rc = divide_cpus(comm, options, err)) != 0)
		return rc;
	divide_captures(comm, options);
	weir_comm_mark_clocks(comm);
	return weir_comm_check(comm, err);
}

bool weir_comm_runs(const struct weir_comm *comm, uint32_t node)
{
	return comm->owners[node] == (uint32_t)comm->process;
}

uint64_t weir_comm_id(const struct weir_comm *comm)
{
	return comm->members[WEIR_LEADER].nonce;
}

int weir_comm_barrier(struct weir_comm *comm, struct weir_error *err)
{
	if (comm == NULL)
		return 0;
	if (weir_comm_leads(comm)) {
		for (int from = 1; from < comm->count; from++)
			weir_comm_expect(comm, from, WEIR_COMM_BARRIER, NULL, 0);
		weir_comm_announce(comm, WEIR_COMM_BARRIER, NULL, 0);
	} else {
		weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_BARRIER, NULL, 0);
		weir_comm_expect(comm, WEIR_LEADER, WEIR_COMM_BARRIER, NULL, 0);
	}
	return weir_comm_check(comm, err);
}
