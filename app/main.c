/* SPDX-License-Identifier: BSD-3-Clause */
/* The weir command: finds the subcommand, and turns its outcome into an exit status. */
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/nearest.h"
#include "command.h"
#include "console.h"
#include "mpi/comm.h"
#include "mpi/launcher.h"
#include "out_of_memory.h"
#include "shipped.h"
#include "stale_outputs.h"

const struct weir_command *const weir_commands[] = {
	&weir_run_command,
	&weir_switch_command,
	&weir_gen_command,
	&weir_serve_command,
	&weir_sim_command,
	&weir_qualify_command,
	&weir_tune_command,
	&weir_probe_command,
	&weir_check_command,
	&weir_list_command,
	&weir_analyze_command,
	&weir_compare_command,
	&weir_import_command,
	&weir_peer_command,
	&weir_ctl_command,
	&weir_top_command,
	NULL,
};

static void print_help(FILE *out)
{
	fputs("weir is a lossless RoCEv2 switch and traffic generator.\n\n"
	      "Usage: weir COMMAND [ARGUMENTS] [OPTIONS]\n"
	      "       weir COMMAND --help\n"
	      "       weir --version\n\n"
	      "Commands:\n",
	      out);
	for (const struct weir_command *const *at = weir_commands; *at != NULL; at++)
		fprintf(out, "  %-9s%-20s%s\n", (*at)->name, (*at)->operands, (*at)->summary);
	fputs("\nA LAB is a file that describes a network, and a PROFILE a file that describes its "
	      "traffic.\n"
	      "To try one of each, run: weir sim star incast\n\n"
	      "Exit status: 0 pass, 1 fail, 2 bad input or set-up, 3 invalid.\n"
	      "Invalid means that weir itself fell short, for example by sending too slowly.\n",
	      out);
}

static const struct weir_command *find_command(const char *name, struct weir_error *err)
{
	struct weir_nearest nearest = {.word = name};

	for (const struct weir_command *const *at = weir_commands; *at != NULL; at++) {
		if (strcmp((*at)->name, name) == 0)
			return *at;
		weir_nearest_offer(&nearest, (*at)->name);
	}
	if (name[0] == '-')
		weir_error_set(err, "a command must come before %s; see weir --help", name);
	else if (weir_nearest_is_close(&nearest))
		weir_error_set(err, "unknown command \"%s\"; did you mean \"%s\"?", name,
			       nearest.best);
	else
		weir_error_set(err, "unknown command \"%s\"; see weir --help", name);
	return NULL;
}

static int refuse_launcher(const struct weir_command *command, struct weir_error *err)
{
	return WEIR_FAIL(err, EINVAL,
			 "a launcher has started %u processes, and only weir gen, weir tune and "
			 "weir sim --sweep "
			 "divide their work among them; start weir %s by itself, or "
			 "set " WEIR_NO_MPI_VARIABLE "=1 to run a separate copy in each process",
			 weir_launcher_count(), command->name);
}

/* Comes before the options are read, so that a process with bad ones can tell the others. */
static int join_comm(const struct weir_command *command, struct weir_comm **comm,
		     struct weir_error *err)
{
	if (command == &weir_gen_command || command == &weir_sim_command ||
	    command == &weir_tune_command || weir_launcher_count() == 1)
		return weir_comm_join(comm, err);
	return refuse_launcher(command, err);
}

static int run_command(int argc, char **argv, struct weir_comm **comm, struct weir_error *err)
{
	const struct weir_command *command = find_command(argv[0], err);
	struct weir_options options;
	struct weir_found_paths found;

	if (command == NULL || join_comm(command, comm, err) != 0)
		return -EINVAL;

	int status = weir_options_parse(&options, command, argc, argv, err);
	/* In `weir compare --json A B`, --json was taken for a flag, and A is a baseline. */
	const bool may_output_be_input = status != 0 && command == &weir_compare_command;
	const struct weir_earlier_outputs earlier = weir_earlier_outputs_find(&options);
	const bool sets_aside = !may_output_be_input && weir_comm_leads(*comm);

	weir_out_of_memory_set_outputs(sets_aside ? &earlier : NULL, &options);
	options.run.comm = *comm;
	if (status == 0 && options.help)
		weir_options_help(command, stdout);
	else if (status == 0 && *comm != NULL && command == &weir_sim_command &&
		 json_object_size(options.sweeps) == 0)
		status = refuse_launcher(command, err);
	else if (status == 0)
		status = weir_shipped_resolve(&options, command, &found, err)
				 ?: command->run(&options, err);
	weir_out_of_memory_set_outputs(NULL, NULL);
	if (status != WEIR_EXIT_PASS && sets_aside)
		weir_earlier_outputs_set_aside(&earlier, &options);
	weir_options_free(&options);
	return status;
}

static int dispatch(int argc, char **argv, struct weir_comm **comm, struct weir_error *err)
{
	if (argc < 2) {
		print_help(stderr);
		return WEIR_EXIT_BAD_INPUT;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("weir " WEIR_VERSION);
		return WEIR_EXIT_PASS;
	}
	if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 &&
	    strcmp(argv[1], "help") != 0)
		return run_command(argc - 1, argv + 1, comm, err);
	if (argc == 2) {
		print_help(stdout);
		return WEIR_EXIT_PASS;
	}

	const struct weir_command *command = find_command(argv[2], err);

	if (command == NULL)
		return -EINVAL;
	weir_options_help(command, stdout);
	return WEIR_EXIT_PASS;
}

/* Otherwise a capture or a socket would take the number, and be sent what we print. */
static void plug_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		/* The wrong way round, so that using it still fails. */
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
	}
}

int main(int argc, char **argv)
{
	struct weir_error err = {0};
	struct weir_comm *comm = NULL;

	plug_closed_streams();
	weir_out_of_memory_init();
	/* Whole lines, so that those of two processes on one terminal do not mingle. */
	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
	/* A closed pipe or a file size limit is an error to report, after an orderly end. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* If our parent ignored this, the exit status of hooks would be lost. */
	signal(SIGCHLD, SIG_DFL);

	int status = dispatch(argc, argv, &comm, &err);

	if ((fflush(stdout) != 0 || ferror(stdout)) && status >= 0)
		status = WEIR_FAIL(&err, EIO, "cannot write to standard output: %s",
				   strerror(errno));
	status = weir_comm_conclude(comm, status, &err);
	if (status < 0) {
		weir_print_error(&err);
		status = WEIR_EXIT_BAD_INPUT;
	}
	weir_comm_leave(comm, status);
	return status;
}
