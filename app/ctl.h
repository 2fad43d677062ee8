/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of weir ctl share, with each other and with weir top. */
#pragma once

#include "control/cli/views.h"
#include "options.h"

/* Sets *path to that of --socket, or else of WEIR_SOCKET. */
int weir_ctl_socket(const struct weir_options *options, const char **path, struct weir_error *err);

/* One action, as the user gave it. */
struct weir_ctl {
	const struct weir_options *options;
	const char *socket;
	const char *const *operands; /* after the words that name the action */
	unsigned int count;
	struct weir_error *err;
};

/*
 * Posts the body, which it takes over, and which is NULL if an operand could not become JSON. If
 * the running weir says that it is too early, this waits and posts it again.
 */
int weir_ctl_post(const struct weir_ctl *ctl, const char *route, json_t *body, json_t **answer);
/* Prints an answer's warnings, writes it for --json, and frees it. `view` is NULL for no table. */
int weir_ctl_report(const struct weir_ctl *ctl, int status, const struct weir_view *view,
		    json_t *answer);
/* An array of those texts, or NULL if one is not UTF-8. */
json_t *weir_ctl_texts(const char *const *texts, unsigned int count);

/* ctl_jobs.c: the actions for weir serve. Each returns what a command does. */
int weir_ctl_load(const struct weir_ctl *ctl);
int weir_ctl_start(const struct weir_ctl *ctl);
int weir_ctl_stop(const struct weir_ctl *ctl);
int weir_ctl_result(const struct weir_ctl *ctl);
