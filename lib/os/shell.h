/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a command of the user's. Any thread may call. */
#pragma once

#include <jansson.h>
#include <signal.h>

#include "base/error.h"

#define WEIR_SHELL_MAX_OUTPUT_BYTES (16 << 20)

struct weir_shell_command {
	const char *text; /* for /bin/sh */
	int output_fd; /* becomes its standard output */
	double timeout_s;
	const volatile sig_atomic_t *stop; /* ends it once set; may be NULL */
};

/*
 * Runs the command in a session of its own, without input, and fails unless it exits with 0. One
 * that outlasts its time, is stopped, or overfills an `output_fd` other than standard error is
 * ended with its whole process group. The error reads as a predicate: "exited with status 3".
 */
int weir_shell_run(const struct weir_shell_command *command, struct weir_error *err);

/* Reads, from its start, the JSON that a child process has left in a file. NULL if it is none. */
json_t *weir_read_child_json(int fd, size_t flags, json_error_t *error);
