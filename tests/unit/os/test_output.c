/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/output.h"

/* Each test runs in a new folder, in which it may make "out" and "other". */
static int enter_folder(void **state)
{
	char *folder;

	if (asprintf(&folder, "%s/weir-test-XXXXXX", P_tmpdir) < 0)
		return -1;
	*state = folder;
	return mkdtemp(folder) != NULL ? chdir(folder) : -1;
}

/* Fails if a temporary file was left behind. */
static int leave_folder(void **state)
{
	unlink("out");
	unlink("other");

	int status = rmdir(*state);

	free(*state);
	return status;
}

static int write_number(const char *path, int number, struct weir_error *err)
{
	json_t *json = json_pack("[i]", number);
	int status = weir_output_check(path, NULL, 0, err);

	if (status == 0)
		status = weir_output_json(path, json, err);
	json_decref(json);
	return status;
}

/* Closes the file. */
static int read_number(int fd)
{
	json_t *json = json_loadfd(fd, 0, NULL);
	int number = (int)json_integer_value(json_array_get(json, 0));

	json_decref(json);
	close(fd);
	return number;
}

static void a_file_is_replaced_whole_and_keeps_its_mode(void **state UNUSED)
{
	struct weir_error err;
	struct stat status;

	assert_int_equal(write_number("out", 1, &err), 0);
	assert_int_equal(chmod("out", 0640), 0);

	int reader = open("out", O_RDONLY);

	assert_int_equal(write_number("out", 2, &err), 0);
	assert_int_equal(read_number(reader), 1);
	assert_int_equal(read_number(open("out", O_RDONLY)), 2);
	assert_int_equal(stat("out", &status), 0);
	assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
}

static void a_failed_write_keeps_the_old_file(void **state UNUSED)
{
	struct weir_error err;
	struct rlimit usual;

	assert_int_equal(write_number("out", 1, &err), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, usual.rlim_max});

	int status = write_number("out", 2, &err);

	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(status, -EFBIG);
	assert_string_equal(err.text, "cannot write out: File too large");
	assert_int_equal(read_number(open("out", O_RDONLY)), 1);
}

static void a_link_is_written_through(void **state UNUSED)
{
	struct weir_error err;

	assert_int_equal(symlink("other", "out"), 0);
	for (int number = 1000; number > 0; number /= 100) {
		assert_int_equal(write_number("out", number, &err), 0);
		assert_int_equal(read_number(open("other", O_RDONLY)), number);
	}
}

static void a_fifo_is_written_through(void **state UNUSED)
{
	struct weir_error err;

	assert_int_equal(mkfifo("out", 0600), 0);
	/* The check must not wait for a reader. */
	assert_int_equal(weir_output_check("out", NULL, 0, &err), 0);

	int reader = open("out", O_RDONLY | O_NONBLOCK);

	assert_int_equal(write_number("out", 3, &err), 0);
	assert_int_equal(read_number(reader), 3);
}

static void bad_paths_are_found_beforehand(void **state UNUSED)
{
	struct weir_error err;

	assert_int_equal(weir_output_check("missing/out", NULL, 0, &err), -ENOENT);
	assert_int_equal(weir_output_check("", NULL, 0, &err), -ENOENT);
	assert_int_equal(weir_output_check(".", NULL, 0, &err), -EISDIR);
	assert_int_equal(symlink("missing/out", "other"), 0);
	assert_int_equal(weir_output_check("other", NULL, 0, &err), -ENOENT);
	assert_int_equal(weir_output_check("out", NULL, 0, &err), 0);
	assert_int_equal(access("out", F_OK), -1);
}

static void an_input_is_refused_under_any_name(void **state UNUSED)
{
	const char *const inputs[] = {NULL, "other"};
	struct weir_error err;

	assert_true(weir_output_collides("other", "./other"));
	assert_false(weir_output_collides("other", "out"));
	assert_int_equal(write_number("other", 1, &err), 0);
	assert_int_equal(link("other", "out"), 0);
	assert_int_equal(weir_output_check("out", inputs, 2, &err), -EINVAL);
	assert_string_equal(err.text, "cannot write out: it is the input file other");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(a_file_is_replaced_whole_and_keeps_its_mode),
		IN_FOLDER(a_failed_write_keeps_the_old_file),
		IN_FOLDER(a_link_is_written_through),
		IN_FOLDER(a_fifo_is_written_through),
		IN_FOLDER(bad_paths_are_found_beforehand),
		IN_FOLDER(an_input_is_refused_under_any_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
