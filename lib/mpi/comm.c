/* SPDX-License-Identifier: BSD-3-Clause */
/* How a communicator begins, talks and ends. */
#include <stdlib.h>
#include <unistd.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"
#include "mpi/launcher.h"

/* For a process that is setting up or gathering its result, and so cannot say that it lives. */
#define PATIENCE_S 120
/* For one that has only to close its devices. */
#define PARTING_S 5
/* An answer that takes longer than this is awaited asleep. */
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

/* MPI has no way to bound its start and its end. 0 lifts the bound. */
static void bound(unsigned int seconds)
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
	/* A weir that a hook starts is none of the launcher's. */
	setenv(WEIR_NO_MPI_VARIABLE, "1", 1);
	bound(PATIENCE_S);
	rc = comm->mpi->open(&comm->process, &comm->count);
	bound(0);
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

	struct weir_comm *comm = calloc(1, sizeof(*comm));
	struct weir_follower *followers = calloc(launched, sizeof(*followers));
	const int rc = comm != NULL && followers != NULL ? open_mpi(comm, launched, err)
							 : WEIR_NO_MEMORY(err);

	if (rc != 0) {
		free(comm);
		free(followers);
		return rc;
	}
	comm->followers = followers;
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

int weir_comm_fail(struct weir_comm *comm, int rc, const struct weir_error *why)
{
	if (comm->failure == 0) {
		comm->failure = rc;
		comm->why = *why;
	}
	return comm->failure;
}

int weir_comm_fail_with(struct weir_comm *comm, int rc, int from)
{
	struct weir_error why;

	if (rc == -ENOMEM)
		weir_error_set(&why, "out of memory");
	else
		weir_error_set(&why, "process %d is another build of weir", from);
	return weir_comm_fail(comm, rc, &why);
}

/* `process` may be WEIR_ANY_PROCESS. */
static int lose(struct weir_comm *comm, int process, const struct weir_error *why)
{
	comm->has_loss = true;
	comm->leader_is_lost |= !weir_comm_leads(comm);
	if (process != WEIR_ANY_PROCESS)
		comm->followers[process].has_left = true;
	return weir_comm_fail(comm, -ECONNRESET, why);
}

int weir_comm_lose(struct weir_comm *comm, int process, double silent_s)
{
	const char *machine = comm->members != NULL ? comm->members[process].machine : "";
	struct weir_error why;

	weir_error_set(&why,
		       "process %d%s%s has died, hung or been cut off: it was silent for %.0f s",
		       process, *machine != '\0' ? " on " : "", machine, silent_s);
	return lose(comm, process, &why);
}

static int note_mpi(struct weir_comm *comm, int process, int rc)
{
	struct weir_error why;

	if (rc == 0 || rc == -EAGAIN)
		return rc;
	if (rc == -ENOMEM)
		return weir_comm_fail_with(comm, rc, process);
	weir_error_set(&why, "MPI has lost its connection to another process");
	return lose(comm, process, &why);
}

int weir_comm_say(struct weir_comm *comm, int to, enum weir_comm_tag tag, const void *bytes,
		  size_t size)
{
	return comm->failure ?: note_mpi(comm, to, comm->mpi->send(to, (int)tag, bytes, size));
}

int weir_comm_announce(struct weir_comm *comm, enum weir_comm_tag tag, const void *bytes,
		       size_t size)
{
	for (int to = 1; to < comm->count; to++)
		weir_comm_say(comm, to, tag, bytes, size);
	return comm->failure;
}

static void hear_farewell(struct weir_comm *comm, const struct weir_mpi_message *message)
{
	struct farewell farewell = {0};

	memcpy(&farewell, message->bytes, RTE_MIN(message->size, sizeof(farewell) - 1));
	comm->followers[message->from].has_left = true;
	if (farewell.status < 0)
		weir_comm_fail(comm, farewell.status, &farewell.err);
}

/* Goes on after a failure too. */
static int receive(struct weir_comm *comm, int from, struct weir_mpi_message *message)
{
	const int rc = note_mpi(comm, from, comm->mpi->receive(from, message));

	if (rc == 0 && message->tag == WEIR_COMM_FAREWELL)
		hear_farewell(comm, message);
	return rc;
}

int weir_comm_poll(struct weir_comm *comm, int from, struct weir_mpi_message *message)
{
	const int rc = comm->failure ?: receive(comm, from, message);
	struct weir_error why;

	if (rc != 0 || (message->tag != WEIR_COMM_FAREWELL && message->tag != WEIR_COMM_ENDING))
		return rc;
	free(message->bytes);
	weir_error_set(&why, "process %d has left early", message->from);
	return weir_comm_fail(comm, -ECANCELED, &why);
}

/* Returns false once the wait has lasted for `patience_s`. */
static bool bide(double since_s, double patience_s)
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
		else if (!bide(since_s, patience_s))
			return weir_comm_lose(comm, from, patience_s);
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

int weir_comm_say_json(struct weir_comm *comm, int to, enum weir_comm_tag tag, json_t *json)
{
	char *text = json_dumps(json, JSON_COMPACT);
	const int rc = text != NULL ? weir_comm_say(comm, to, tag, text, strlen(text))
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
			else if (!bide(since_s, patience_s))
				weir_comm_lose(comm, from, patience_s);
		}
	}
}

static int bid_farewell(struct weir_comm *comm, int status, struct weir_error *err)
{
	const double since_s = weir_wall_s();
	struct farewell farewell = {.status = RTE_MIN(status, 0)};
	struct exit_order order = {.status = EXIT_BAD_SET_UP};

	if (status < 0) {
		farewell.err = *err;
		weir_error_prefix(&farewell.err, "process %d on %s", comm->process, comm->machine);
	}
	comm->failure = comm->leader_is_lost ? comm->failure : 0;
	weir_comm_say(comm, WEIR_LEADER, WEIR_COMM_FAREWELL, &farewell, sizeof(farewell));
	while (comm->failure == 0) {
		struct weir_mpi_message message = {0};

		if (receive(comm, WEIR_LEADER, &message) != 0) {
			if (!bide(since_s, 2 * comm->patience_s))
				weir_comm_lose(comm, WEIR_LEADER, 2 * comm->patience_s);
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
		return bid_farewell(comm, status, err);

	/* The caller has dealt with a failure that it was told of. */
	const bool was_told = comm->failure != 0;

	/* A launcher that knows of a death will not leave us the time to wait before we print. */
	if (status < 0 || was_told)
		return status;
	gather_farewells(comm);
	/* These two only echo how the leader's own run has ended. */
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
	bound(PATIENCE_S);
	if (!comm->has_loss)
		comm->mpi->close();
	else if (weir_comm_leads(comm) || comm->leader_is_lost)
		comm->mpi->abort(exit_status);
	bound(0);
	free(comm->followers);
	free(comm->members);
	free(comm->owners);
	free(comm->lcores);
	free(comm->captures);
	free(comm->tallies);
	free(comm);
}
