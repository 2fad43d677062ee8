/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The switch's side runs in the test, and each generator in a child. Plain sockets stand for
 * memif's.
 */
#include "support/folder.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memif/session_state.h"

#define PATH "m.sock"
#define PATIENCE_MS 30000

static const struct weir_session_parameters agreed = {
	.slowdown = 10, .ring_slots = 256, .max_frame_bytes = 4218};
static const struct sockaddr_un memif_address = {AF_UNIX, PATH ".memif"};

static enum weir_session_event next_event(struct weir_session *session, struct weir_error *err)
{
	for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms++) {
		enum weir_session_event event = weir_session_poll(session, err);

		if (event != WEIR_SESSION_QUIET)
			return event;
		usleep(1000);
	}
	return WEIR_SESSION_QUIET;
}

/* It parts at once, or stays until the switch parts; or it is refused with these words. */
struct generator {
	const char *path;
	struct weir_session_parameters parameters;
	bool stays;
	bool gives_up; /* on a switch that says nothing */
	const char *refusal;
};

static bool give_up(struct weir_session *session)
{
	struct weir_error err;

	while (weir_session_silence_s(session) < 0.05) {
		if (weir_session_poll(session, &err) != WEIR_SESSION_QUIET)
			return false;
		usleep(1000);
	}
	session->silence_ms += 9900; /* in place of waiting */
	return next_event(session, &err) == WEIR_SESSION_LOST &&
	       strstr(err.text, "has not answered for 10 s") != NULL;
}

static bool generate(const struct generator *generator)
{
	struct weir_session *session;
	struct weir_error err;

	if (weir_session_join(&session, generator->path, "lab.cfg", &generator->parameters,
			      PATIENCE_MS, NULL, &err) < 0)
		return generator->refusal != NULL && strstr(err.text, generator->refusal) != NULL;
	if (generator->parameters.link_count > 0 &&
	    connect(socket(AF_UNIX, SOCK_SEQPACKET, 0), (const struct sockaddr *)&memif_address,
		    sizeof(memif_address)) != 0)
		return false;
	if (next_event(session, &err) != WEIR_SESSION_JOINED ||
	    (generator->gives_up && !give_up(session)) ||
	    (generator->stays && next_event(session, &err) != WEIR_SESSION_DISCONNECTING))
		return false;
	weir_session_disconnect(session);
	weir_session_close(session);
	return generator->refusal == NULL;
}

static pid_t spawn(struct generator generator)
{
	pid_t child = fork();

	if (child == 0) {
		close_range(3, ~0U, 0);
		_exit(generate(&generator) ? 0 : 1);
	}
	assert_true(child > 0);
	return child;
}

static void assert_content(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static struct weir_session *host(const char *path, const struct weir_session_parameters *parameters)
{
	struct weir_session *session;
	struct weir_error err;

	assert_int_equal(weir_session_listen(&session, path, "./lab.cfg", parameters, &err), 0);
	return session;
}

static void see_through(struct weir_session *session, pid_t child)
{
	struct weir_error err;

	assert_int_equal(next_event(session, &err), WEIR_SESSION_JOINED);
	assert_int_equal(next_event(session, &err), WEIR_SESSION_DISCONNECTING);
	weir_session_release(session);
	assert_content(child);
}

static void they_start_in_either_order_under_a_long_path(UNUSED void **state)
{
	char path[256];

	snprintf(path, sizeof(path), "a,%0200d", 0);
	assert_int_equal(mkdir(path, 0700), 0);
	snprintf(path, sizeof(path), "a,%0200d/" PATH, 0);

	pid_t early = spawn((struct generator){.path = path, .parameters = agreed});
	struct weir_session *session = host(path, &agreed);

	see_through(session, early);
	see_through(session, spawn((struct generator){.path = path, .parameters = agreed}));
	weir_session_close(session);
	assert_int_equal(access(path, F_OK), -1);
}

static void two_spellings_of_a_lab_meet(UNUSED void **state)
{
	write_text("lab.cfg", "");

	struct weir_session *session = host(NULL, &agreed);

	see_through(session, spawn((struct generator){.parameters = agreed}));
	weir_session_close(session);
}

static void both_learn_which_term_differs(UNUSED void **state)
{
	struct generator generator = {
		PATH, agreed,
		.refusal = "--slowdown is 10 for the switch and 2.5 for the generator"};
	struct weir_session *session = host(PATH, &agreed);
	struct weir_error err;

	generator.parameters.slowdown = 2.5;

	pid_t child = spawn(generator);

	assert_int_equal(next_event(session, &err), WEIR_SESSION_REFUSED);
	assert_says(&err, generator.refusal);
	assert_content(child);
	weir_session_close(session);
}

static void a_second_generator_or_switch_is_refused(UNUSED void **state)
{
	struct weir_session *session = host(PATH, &agreed);
	pid_t first = spawn((struct generator){PATH, agreed, .stays = true});
	struct weir_session *rival;
	struct weir_error err;

	assert_int_equal(next_event(session, &err), WEIR_SESSION_JOINED);
	assert_int_equal(weir_session_listen(&rival, PATH, "", &agreed, &err), -EADDRINUSE);

	pid_t second = spawn((struct generator){PATH, agreed, .refusal = "serving another"});

	assert_int_equal(next_event(session, &err), WEIR_SESSION_REFUSED);
	assert_content(second);
	weir_session_disconnect(session);
	assert_content(first);
	weir_session_close(session);
}

static int listen_as_memif(const struct weir_session *session)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char *device = weir_session_device(session, 0);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", strrchr(device, '=') + 1);
	free(device);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(fd, 1), 0);
	return fd;
}

/* Polls the session meanwhile, and expects nothing of it. */
static void await_input(struct weir_session *session, int fd)
{
	struct weir_error err;

	for (int ms = 0; poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 1) == 0; ms++) {
		assert_true(ms < PATIENCE_MS);
		assert_int_equal(weir_session_poll(session, &err), WEIR_SESSION_QUIET);
	}
}

static void memif_learns_of_a_death_only_when_the_next_generator_calls(UNUSED void **state)
{
	struct generator generator = {PATH, agreed, .stays = true};
	struct weir_error err;

	generator.parameters.link_count = 1;

	struct weir_session *session = host(PATH, &generator.parameters);
	const int listener = listen_as_memif(session);
	pid_t child = spawn(generator);

	await_input(session, listener);

	int link = accept(listener, NULL, NULL);

	assert_int_equal(next_event(session, &err), WEIR_SESSION_JOINED);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(next_event(session, &err), WEIR_SESSION_LOST);
	assert_int_equal(poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, 0), 0);

	generator.stays = false;
	child = spawn(generator);
	await_input(session, link);
	close(link);
	await_input(session, listener);
	link = accept(listener, NULL, NULL);
	see_through(session, child);
	close(link);
	close(listener);
	weir_session_close(session);
}

static void a_comm_joins_when_all_have_and_leaves_when_one_does(UNUSED void **state)
{
	struct generator generator = {PATH, agreed, .stays = true};
	struct weir_error err;
	pid_t children[2];
	int links[2];

	generator.parameters.link_count = 2;

	struct weir_session *session = host(PATH, &generator.parameters);
	const int listener = listen_as_memif(session);

	generator.parameters.comm = 7;
	generator.parameters.absent_links = 1;
	for (int i = 0; i < 2; i++) {
		children[i] = spawn(generator);
		await_input(session, listener);
		links[i] = accept(listener, NULL, NULL);
	}
	assert_int_equal(next_event(session, &err), WEIR_SESSION_JOINED);

	generator.refusal = "another generator";
	generator.parameters.comm = 8;

	const pid_t rival = spawn(generator);

	assert_int_equal(next_event(session, &err), WEIR_SESSION_REFUSED);
	assert_content(rival);
	kill(children[0], SIGKILL);
	waitpid(children[0], NULL, 0);
	assert_int_equal(next_event(session, &err), WEIR_SESSION_LOST);
	weir_session_disconnect(session);
	assert_content(children[1]);
	close(links[0]);
	close(links[1]);
	close(listener);
	weir_session_close(session);
}

static void only_stale_sockets_are_taken_over(UNUSED void **state)
{
	struct weir_session *session;
	struct weir_error err;

	assert_int_equal(mknod(PATH, S_IFSOCK | 0600, 0), 0);
	assert_int_equal(mknod(PATH ".memif", S_IFSOCK | 0600, 0), 0);
	weir_session_close(host(PATH, &agreed));

	write_text(PATH ".memif", "precious");
	assert_int_equal(weir_session_listen(&session, PATH, "", &agreed, &err), -EEXIST);
	assert_int_equal(rename(PATH ".memif", PATH), 0);
	assert_int_equal(weir_session_listen(&session, PATH, "", &agreed, &err), -EEXIST);
	assert_int_equal(weir_session_join(&session, PATH, "", &agreed, 0, NULL, &err), -ENOTSOCK);
	assert_int_equal(access(PATH, F_OK), 0);
}

static void a_generator_gives_up(UNUSED void **state)
{
	const volatile sig_atomic_t stop = 1;
	struct weir_session *session;
	struct weir_error err;

	assert_int_equal(weir_session_join(&session, PATH, "", &agreed, 20, NULL, &err),
			 -ETIMEDOUT);
	assert_says(&err, "no switch appeared at " PATH);
	assert_int_equal(weir_session_join(&session, PATH, "", &agreed, PATIENCE_MS, &stop, &err),
			 -EINTR);
	assert_int_equal(weir_session_join(&session, "a,b", "", &agreed, 0, NULL, &err), -EINVAL);
	assert_int_equal(weir_session_join(&session, "none/a", "", &agreed, 0, NULL, &err),
			 -ENOENT);
}

static void a_generator_gives_up_on_a_silent_switch(UNUSED void **state)
{
	struct weir_session *session = host(PATH, &agreed);
	const pid_t child = spawn((struct generator){PATH, agreed, .gives_up = true});
	struct weir_error err;

	assert_int_equal(next_event(session, &err), WEIR_SESSION_JOINED);
	assert_content(child);
	assert_int_equal(next_event(session, &err), WEIR_SESSION_LOST);
	weir_session_close(session);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(a_generator_gives_up_on_a_silent_switch),
		test_in_folder(they_start_in_either_order_under_a_long_path),
		test_in_folder(two_spellings_of_a_lab_meet),
		test_in_folder(both_learn_which_term_differs),
		test_in_folder(a_second_generator_or_switch_is_refused),
		test_in_folder(memif_learns_of_a_death_only_when_the_next_generator_calls),
		test_in_folder(a_comm_joins_when_all_have_and_leaves_when_one_does),
		test_in_folder(only_stale_sockets_are_taken_over),
		test_in_folder(a_generator_gives_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
