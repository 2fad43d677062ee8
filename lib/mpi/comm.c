/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting MPI, sending and receiving with timeouts, and shutting down in order. */
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"
#include "mpi/launcher.h"

/* The timeout for a process that is setting up or collecting, and so sends no heartbeat. */
#define PATIENCE_S 120
/* The timeout for the others' farewells once a process has been lost. */
#define PARTING_S 5
/* A wait spins for this long, and then sleeps between polls. */
#define SPIN_S 500e-6
#define SLEEP_US 200
#define EXIT_BAD_SET_UP 2

struct farewell {
	int32_t status;
	struct weir_error err;
};

struct exit_order {
	int32_t status;
	int32_t has_loss;
};

static void on_alarm(__rte_unused int number)
{
	static const char text[] = "weir: MPI has waited too long for another process\n";

	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_BAD_SET_UP);
}

/* MPI_Init() and MPI_Finalize() have no timeout, so an alarm ends the process. 0 cancels it. */
static void set_alarm(unsigned int seconds)
{
	if (seconds > 0)
		signal(SIGALRM, on_alarm);
	alarm(seconds);
}

static int open_mpi(struct weir_comm *comm, unsigned int launched, struct weir_error *err)
{
	int rc = weir_launcher_load(&comm->mpi, err);

	if (rc != 0)
		return rc;
	/* A weir that a hook starts must not take itself for one of the launcher's processes. */
	setenv(WEIR_NO_MPI_VARIABLE, "1", 1);
	set_alarm(PATIENCE_S);
	rc = comm->mpi->open(&comm->process, &comm->count);
	set_alarm(0);
	if (rc != 0)
		return WEIR_FAIL(err, -rc, "MPI did not start%s",
				 rc == -ENOTSUP ? " for a program with threads" : "");
	if ((unsigned int)comm->count == launched)
		return 0;
	return WEIR_FAIL(
		err, EINVAL,
		"the launcher has started %u processes, and MPI knows of %d; use the mpirun "
		"of the MPI that weir was built with, or give srun the right --mpi",
		launched, comm->count);
}

int weir_comm_join(struct weir_comm **joined, struct weir_error *err)
{
	const unsigned int launched = weir_launcher_count();

	*joined = NULL;
	if (launched == 1)
		return 0;

	struct weir_comm *comm = g_new0(struct weir_comm, 1);
	const int rc = open_mpi(comm, launched, err);

	if (rc != 0) {
		free(comm);
		return rc;
	}
	comm->followers = g_new0(struct weir_follower, launched);
	comm->members = g_new0(struct weir_member, launched);
	comm->patience_s = PATIENCE_S;
	gethostname(comm->machine, sizeof(comm->machine) - 1);
	*joined = comm;
	return 0;
}

bool weir_comm_leads(const struct weir_comm *comm)
{
	return comm == NULL || comm->process == WEIR_LEADER;
}

void weir_comm_allow(struct weir_comm *comm, double seconds)
{
	if (!weir_comm_leads(comm))
		comm->patience_s += seconds;
}

int weir_comm_check(const struct weir_comm *comm, struct weir_error *err)
{
	if (comm->failure != 0)
		*err = comm->why;
	return comm->failure;
}

int weir_comm_fail(struct weir_comm *comm, int rc, const char *format, ...)
{
	va_list args;

	if (comm->failure != 0)
		return comm->failure;
	va_start(args, format);
	g_vsnprintf(comm->why.text, sizeof(comm->why.text), format, args);
	va_end(args);
	comm->failure = rc;
	return rc;
}

int weir_comm_fail_with(struct weir_comm *comm, int rc, int from)
{
	if (rc == -ENOMEM)
		return weir_comm_fail(comm, rc, "out of memory");
	return weir_comm_fail(comm, rc, "process %d is another build of weir", from);
}

/* `process` may be WEIR_ANY_PROCESS. */
static void mark_lost(struct weir_comm *comm, int process)
{
	comm->has_loss = true;
	comm->leader_is_lost |= !weir_comm_leads(comm);
	if (process != WEIR_ANY_PROCESS)
		comm->followers[process].has_left = true;
}

int weir_comm_declare_lost(struct weir_comm *comm, int process, double silent_s)
{
	const char *machine = comm->members[process].machine;

	mark_lost(comm, process);
	return weir_comm_fail(
		comm, -ECONNRESET,
		"process %d%s%s has died, hung or been cut off: it was silent for %.0f s", process,
		*machine != '\0' ? " on " : "", machine, silent_s);
}

static int check_mpi_result(struct weir_comm *comm, int process, int rc)
{
	if (rc == 0 || rc == -EAGAIN)
		return rc;
	if (rc == -ENOMEM)
		return weir_comm_fail_with(comm, rc, process);
	mark_lost(comm, process);
	return weir_comm_fail(comm, -ECONNRESET, "MPI has lost its connection to another process");
}

int weir_comm_send_bytes(struct weir_comm *comm, int to, enum weir_comm_tag tag, const void *bytes,
			 size_t size)
{
	return comm->failure
		       ?: check_mpi_result(comm, to, comm->mpi->send(to, (int)tag, bytes, size));
}

int weir_comm_broadcast(struct weir_comm *comm, enum weir_comm_tag tag, const void *bytes,
			size_t size)
{
	for (int to = 1; to < comm->count; to++)
		weir_comm_send_bytes(comm, to, tag, bytes, size);
	return comm->failure;
}

static void handle_farewell(struct weir_comm *comm, const struct weir_mpi_message *message)
{
	struct farewell farewell = {0};

	memcpy(&farewell, message->bytes, RTE_MIN(message->size, sizeof(farewell) - 1));
	comm->followers[message->from].has_left = true;
	if (farewell.status < 0)
		weir_comm_fail(comm, farewell.status, "%s", farewell.err.text);
}

/* Unlike weir_comm_poll(), this still receives after a failure, as shutting down needs. */
static int receive(struct weir_comm *comm, int from, struct weir_mpi_message *message)
{
	const int rc = check_mpi_result(comm, from, comm->mpi->receive(from, message));

	if (rc == 0 && message->tag == WEIR_COMM_FAREWELL)
		handle_farewell(comm, message);
	return rc;
}

int weir_comm_poll(struct weir_comm *comm, int from, struct weir_mpi_message *message)
{
	const int rc = comm->failure ?: receive(comm, from, message);

	if (rc != 0 || (message->tag != WEIR_COMM_FAREWELL && message->tag != WEIR_COMM_ENDING))
		return rc;
	g_clear_pointer(&message->bytes, free);
	return weir_comm_fail(comm, -ECANCELED, "process %d has left early", message->from);
}

/* Call between two polls. Returns false once the wait has lasted for `patience_s`. */
static bool keep_waiting(double since_s, double patience_s)
{
	const double waited_s = weir_wall_s() - since_s;

	if (waited_s > SPIN_S)
		usleep(SLEEP_US);
	return waited_s < patience_s;
}

int weir_comm_await(struct weir_comm *comm, int from, enum weir_comm_tag tag,
		    struct weir_mpi_message *message)
{
	/* The leader must be the first to give up, since only it knows who is missing. */
	const double patience_s = comm->patience_s * (weir_comm_leads(comm) ? 1 : 2);
	const double since_s = weir_wall_s();

	for (;;) {
		const int rc = weir_comm_poll(comm, from, message);

		if (rc == 0 && message->tag != (int)tag)
			free(message->bytes);
		else if (rc != -EAGAIN || comm->failure != 0)
			return rc;
		else if (!keep_waiting(since_s, patience_s))
			return weir_comm_declare_lost(comm, from, patience_s);
	}
}

int weir_comm_read(struct weir_comm *comm, struct weir_mpi_message *message, void *bytes,
		   size_t size)
{
	if (message->size == size && size > 0)
		memcpy(bytes, message->bytes, size);
	free(message->bytes);
	return message->size == size ? 0 : weir_comm_fail_with(comm, -EPROTO, message->from);
}

int weir_comm_expect(struct weir_comm *comm, int from, enum weir_comm_tag tag, void *bytes,
		     size_t size)
{
	struct weir_mpi_message message = {0};

	return weir_comm_await(comm, from, tag, &message)
		       ?: weir_comm_read(comm, &message, bytes, size);
}

int weir_comm_reduce_max(struct weir_comm *comm, enum weir_comm_tag tag, uint64_t *value)
{
	if (!weir_comm_leads(comm)) {
		weir_comm_send_bytes(comm, WEIR_LEADER, tag, value, sizeof(*value));
		return weir_comm_expect(comm, WEIR_LEADER, tag, value, sizeof(*value));
	}
	for (int from = 1; from < comm->count; from++) {
		uint64_t theirs = 0;

		weir_comm_expect(comm, from, tag, &theirs, sizeof(theirs));
		*value = RTE_MAX(*value, theirs);
	}
	return weir_comm_broadcast(comm, tag, value, sizeof(*value));
}

int weir_comm_send_json(struct weir_comm *comm, int to, enum weir_comm_tag tag, json_t *json)
{
	char *text = json_dumps(json, JSON_COMPACT);
	const int rc = text != NULL ? weir_comm_send_bytes(comm, to, tag, text, strlen(text))
				    : weir_comm_fail_with(comm, -ENOMEM, comm->process);

	free(text);
	json_decref(json);
	return rc;
}

int weir_comm_expect_json(struct weir_comm *comm, int from, enum weir_comm_tag tag, json_t **json)
{
	struct weir_mpi_message message = {0};
	const int rc = weir_comm_await(comm, from, tag, &message);

	*json = NULL;
	if (rc != 0)
		return rc;
	*json = json_loadb(message.bytes, message.size, 0, NULL);
	free(message.bytes);
	return *json != NULL ? 0 : weir_comm_fail_with(comm, -EPROTO, from);
}

static void gather_farewells(struct weir_comm *comm)
{
	const double since_s = weir_wall_s();

	for (int to = 1; to < comm->count; to++) {
		if (!comm->followers[to].has_left)
			comm->mpi->send(to, WEIR_COMM_ENDING, NULL, 0);
	}
	for (int from = 1; from < comm->count; from++) {
		while (!comm->followers[from].has_left) {
			const double patience_s = comm->has_loss ? PARTING_S : comm->patience_s;
			struct weir_mpi_message message = {0};

			if (receive(comm, from, &message) == 0)
				free(message.bytes);
			else if (!keep_waiting(since_s, patience_s))
				weir_comm_declare_lost(comm, from, patience_s);
		}
	}
}

static int send_farewell(struct weir_comm *comm, int status, struct weir_error *err)
{
	const double since_s = weir_wall_s();
	struct farewell farewell = {.status = RTE_MIN(status, 0)};
	struct exit_order order = {.status = EXIT_BAD_SET_UP};

	if (status < 0) {
		farewell.err = *err;
		weir_error_prefix(&farewell.err, "process %d on %s", comm->process, comm->machine);
	}
	comm->failure = comm->leader_is_lost ? comm->failure : 0;
	weir_comm_send_bytes(comm, WEIR_LEADER, WEIR_COMM_FAREWELL, &farewell, sizeof(farewell));
	while (comm->failure == 0) {
		struct weir_mpi_message message = {0};

		if (receive(comm, WEIR_LEADER, &message) != 0) {
			if (!keep_waiting(since_s, 2 * comm->patience_s))
				weir_comm_declare_lost(comm, WEIR_LEADER, 2 * comm->patience_s);
		} else if (message.tag != WEIR_COMM_EXIT) {
			free(message.bytes);
		} else if (weir_comm_read(comm, &message, &order, sizeof(order)) == 0) {
			comm->has_loss = order.has_loss != 0;
			return order.status;
		}
	}
	return weir_comm_check(comm, err);
}

int weir_comm_conclude(struct weir_comm *comm, int status, struct weir_error *err)
{
	if (comm == NULL)
		return status;
	if (!weir_comm_leads(comm))
		return send_farewell(comm, status, err);

	/* Do not wait for farewells first: the launcher may kill us before we print the error. */
	if (status < 0 || comm->failure != 0)
		return status;
	gather_farewells(comm);
	/* These two only mean that a follower was stopped because the leader's run ended. */
	if (comm->failure == -ECANCELED || comm->failure == -EINTR)
		return status;
	return weir_comm_check(comm, err) ?: status;
}

void weir_comm_leave(struct weir_comm *comm, int exit_status)
{
	if (comm == NULL)
		return;
	if (weir_comm_leads(comm)) {
		gather_farewells(comm);

		const struct exit_order order = {exit_status, comm->has_loss};

		for (int to = 1; to < comm->count; to++)
			comm->mpi->send(to, WEIR_COMM_EXIT, &order, sizeof(order));
	}
	set_alarm(PATIENCE_S);
	if (!comm->has_loss)
		comm->mpi->close();
	else if (weir_comm_leads(comm) || comm->leader_is_lost)
		comm->mpi->abort(exit_status);
	set_alarm(0);
	free(comm->followers);
	free(comm->members);
	free(comm->owners);
	free(comm->lcores);
	free(comm->captures);
	free(comm->barriers);
	free(comm);
}
