/* SPDX-License-Identifier: BSD-3-Clause */
/* How a team begins, talks and ends. */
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
#define NAP_US 200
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

static int open_post(struct weir_team *team, unsigned int launched, struct weir_error *err)
{
	int rc = weir_launcher_load(&team->post, err);

	if (rc != 0)
		return rc;
	/* A weir that a hook starts is none of the launcher's. */
	setenv(WEIR_NO_MPI_VARIABLE, "1", 1);
	bound(PATIENCE_S);
	rc = team->post->open(&team->process, &team->count);
	bound(0);
	if (rc != 0)
		return WEIR_FAIL(err, -rc, "MPI did not start%s",
				 rc == -ENOTSUP ? " for a program with threads" : "");
	if ((unsigned int)team->count == launched)
		return 0;
	return WEIR_FAIL(
		err, EINVAL,
		"the launcher has started %u processes, and MPI knows of %d; use the mpirun "
		"of the MPI that weir was built with, or give srun the right --mpi",
		launched, team->count);
}

int weir_team_join(struct weir_team **joined, struct weir_error *err)
{
	const unsigned int launched = weir_launcher_count();

	*joined = NULL;
	if (launched == 1)
		return 0;

	struct weir_team *team = calloc(1, sizeof(*team));
	struct weir_follower *followers = calloc(launched, sizeof(*followers));
	const int rc = team != NULL && followers != NULL ? open_post(team, launched, err)
							 : WEIR_NO_MEMORY(err);

	if (rc != 0) {
		free(team);
		free(followers);
		return rc;
	}
	team->followers = followers;
	team->patience_s = PATIENCE_S;
	gethostname(team->machine, sizeof(team->machine) - 1);
	*joined = team;
	return 0;
}

bool weir_team_leads(const struct weir_team *team)
{
	return team == NULL || team->process == WEIR_LEADER;
}

void weir_team_allow(struct weir_team *team, double seconds)
{
	if (!weir_team_leads(team))
		team->patience_s += seconds;
}

int weir_team_check(const struct weir_team *team, struct weir_error *err)
{
	if (team->failure != 0)
		*err = team->why;
	return team->failure;
}

int weir_team_fail(struct weir_team *team, int rc, const struct weir_error *why)
{
	if (team->failure == 0) {
		team->failure = rc;
		team->why = *why;
	}
	return team->failure;
}

int weir_team_fail_with(struct weir_team *team, int rc, int from)
{
	struct weir_error why;

	if (rc == -ENOMEM)
		weir_error_set(&why, "out of memory");
	else
		weir_error_set(&why, "process %d is another build of weir", from);
	return weir_team_fail(team, rc, &why);
}

/* `process` may be WEIR_ANY_PROCESS. */
static int lose(struct weir_team *team, int process, const struct weir_error *why)
{
	team->has_loss = true;
	team->leader_is_lost |= !weir_team_leads(team);
	if (process != WEIR_ANY_PROCESS)
		team->followers[process].has_left = true;
	return weir_team_fail(team, -ECONNRESET, why);
}

int weir_team_lose(struct weir_team *team, int process, double silent_s)
{
	const char *machine = team->members != NULL ? team->members[process].machine : "";
	struct weir_error why;

	weir_error_set(&why,
		       "process %d%s%s has died, hung or been cut off: it was silent for %.0f s",
		       process, *machine != '\0' ? " on " : "", machine, silent_s);
	return lose(team, process, &why);
}

static int note_post(struct weir_team *team, int process, int rc)
{
	struct weir_error why;

	if (rc == 0 || rc == -EAGAIN)
		return rc;
	if (rc == -ENOMEM)
		return weir_team_fail_with(team, rc, process);
	weir_error_set(&why, "MPI has lost its connection to another process");
	return lose(team, process, &why);
}

int weir_team_say(struct weir_team *team, int to, enum weir_team_word word, const void *bytes,
		  size_t size)
{
	return team->failure ?: note_post(team, to, team->post->send(to, (int)word, bytes, size));
}

int weir_team_announce(struct weir_team *team, enum weir_team_word word, const void *bytes,
		       size_t size)
{
	for (int to = 1; to < team->count; to++)
		weir_team_say(team, to, word, bytes, size);
	return team->failure;
}

static void hear_farewell(struct weir_team *team, const struct weir_letter *letter)
{
	struct farewell farewell = {0};

	memcpy(&farewell, letter->bytes, RTE_MIN(letter->size, sizeof(farewell) - 1));
	team->followers[letter->from].has_left = true;
	if (farewell.status < 0)
		weir_team_fail(team, farewell.status, &farewell.err);
}

/* Goes on after a failure too. */
static int receive(struct weir_team *team, int from, struct weir_letter *letter)
{
	const int rc = note_post(team, from, team->post->receive(from, letter));

	if (rc == 0 && letter->word == WEIR_TEAM_FAREWELL)
		hear_farewell(team, letter);
	return rc;
}

int weir_team_poll(struct weir_team *team, int from, struct weir_letter *letter)
{
	const int rc = team->failure ?: receive(team, from, letter);
	struct weir_error why;

	if (rc != 0 || (letter->word != WEIR_TEAM_FAREWELL && letter->word != WEIR_TEAM_ENDING))
		return rc;
	free(letter->bytes);
	weir_error_set(&why, "process %d has left early", letter->from);
	return weir_team_fail(team, -ECANCELED, &why);
}

/* Returns false once the wait has lasted for `patience_s`. */
static bool bide(double since_s, double patience_s)
{
	const double waited_s = weir_wall_s() - since_s;

	if (waited_s > SPIN_S)
		usleep(NAP_US);
	return waited_s < patience_s;
}

int weir_team_await(struct weir_team *team, int from, enum weir_team_word word,
		    struct weir_letter *letter)
{
	/* The leader must be the first to give up, since only it knows who is missing. */
	const double patience_s = team->patience_s * (weir_team_leads(team) ? 1 : 2);
	const double since_s = weir_wall_s();

	for (;;) {
		const int rc = weir_team_poll(team, from, letter);

		if (rc == 0 && letter->word != (int)word)
			free(letter->bytes);
		else if (rc != -EAGAIN || team->failure != 0)
			return rc;
		else if (!bide(since_s, patience_s))
			return weir_team_lose(team, from, patience_s);
	}
}

int weir_team_read(struct weir_team *team, struct weir_letter *letter, void *bytes, size_t size)
{
	if (letter->size == size && size > 0)
		memcpy(bytes, letter->bytes, size);
	free(letter->bytes);
	return letter->size == size ? 0 : weir_team_fail_with(team, -EPROTO, letter->from);
}

int weir_team_expect(struct weir_team *team, int from, enum weir_team_word word, void *bytes,
		     size_t size)
{
	struct weir_letter letter = {0};

	return weir_team_await(team, from, word, &letter)
		       ?: weir_team_read(team, &letter, bytes, size);
}

int weir_team_say_json(struct weir_team *team, enum weir_team_word word, json_t *json)
{
	char *text = json_dumps(json, JSON_COMPACT);
	const int rc = text != NULL ? weir_team_say(team, WEIR_LEADER, word, text, strlen(text))
				    : weir_team_fail_with(team, -ENOMEM, team->process);

	free(text);
	json_decref(json);
	return rc;
}

int weir_team_expect_json(struct weir_team *team, int from, enum weir_team_word word, json_t **json)
{
	struct weir_letter letter = {0};
	const int rc = weir_team_await(team, from, word, &letter);

	*json = NULL;
	if (rc != 0)
		return rc;
	*json = json_loadb(letter.bytes, letter.size, 0, NULL);
	free(letter.bytes);
	return *json != NULL ? 0 : weir_team_fail_with(team, -EPROTO, from);
}

static void gather_farewells(struct weir_team *team)
{
	const double since_s = weir_wall_s();

	for (int to = 1; to < team->count; to++) {
		if (!team->followers[to].has_left)
			team->post->send(to, WEIR_TEAM_ENDING, NULL, 0);
	}
	for (int from = 1; from < team->count; from++) {
		while (!team->followers[from].has_left) {
			const double patience_s = team->has_loss ? PARTING_S : team->patience_s;
			struct weir_letter letter = {0};

			if (receive(team, from, &letter) == 0)
				free(letter.bytes);
			else if (!bide(since_s, patience_s))
				weir_team_lose(team, from, patience_s);
		}
	}
}

static int bid_farewell(struct weir_team *team, int status, struct weir_error *err)
{
	const double since_s = weir_wall_s();
	struct farewell farewell = {.status = RTE_MIN(status, 0)};
	struct exit_order order = {.status = EXIT_BAD_SET_UP};

	if (status < 0) {
		farewell.err = *err;
		weir_error_prefix(&farewell.err, "process %d on %s", team->process, team->machine);
	}
	team->failure = team->leader_is_lost ? team->failure : 0;
	weir_team_say(team, WEIR_LEADER, WEIR_TEAM_FAREWELL, &farewell, sizeof(farewell));
	while (team->failure == 0) {
		struct weir_letter letter = {0};

		if (receive(team, WEIR_LEADER, &letter) != 0) {
			if (!bide(since_s, 2 * team->patience_s))
				weir_team_lose(team, WEIR_LEADER, 2 * team->patience_s);
		} else if (letter.word != WEIR_TEAM_EXIT) {
			free(letter.bytes);
		} else if (weir_team_read(team, &letter, &order, sizeof(order)) == 0) {
			team->has_loss = order.has_loss != 0;
			return order.status;
		}
	}
	return weir_team_check(team, err);
}

int weir_team_conclude(struct weir_team *team, int status, struct weir_error *err)
{
	if (team == NULL)
		return status;
	if (!weir_team_leads(team))
		return bid_farewell(team, status, err);

	/* The caller has dealt with a failure that it was told of. */
	const bool was_told = team->failure != 0;

	/* A launcher that knows of a death will not leave us the time to wait before we print. */
	if (status < 0 || was_told)
		return status;
	gather_farewells(team);
	/* These two only echo how the leader's own run has ended. */
	if (team->failure == -ECANCELED || team->failure == -EINTR)
		return status;
	return weir_team_check(team, err) ?: status;
}

void weir_team_leave(struct weir_team *team, int exit_status)
{
	if (team == NULL)
		return;
	if (weir_team_leads(team)) {
		gather_farewells(team);

		const struct exit_order order = {exit_status, team->has_loss};

		for (int to = 1; to < team->count; to++)
			team->post->send(to, WEIR_TEAM_EXIT, &order, sizeof(order));
	}
	bound(PATIENCE_S);
	if (!team->has_loss)
		team->post->close();
	else if (weir_team_leads(team) || team->leader_is_lost)
		team->post->abort(exit_status);
	bound(0);
	free(team->followers);
	free(team->members);
	free(team->owners);
	free(team->lcores);
	free(team->captures);
	free(team->tallies);
	free(team);
}
