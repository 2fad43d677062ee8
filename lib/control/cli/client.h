/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking a running weir, through its control socket. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/*
 * If weir refuses, these fail with -EINVAL and its reason, or with -EAGAIN if it is only too early.
 * `only` names a node or a port, or is NULL.
 */
int weir_client_get(const char *socket_path, const char *route, const char *only, json_t **answer,
		    struct weir_error *err);
int weir_client_post(const char *socket_path, const char *route, const json_t *body,
		     json_t **answer, struct weir_error *err);

/*
 * Copies an answer to `out` line by line, and fails if it is cut off. With `follows` it is a
 * stream, which may be silent for ever.
 */
int weir_client_copy(const char *socket_path, const char *route, bool follows, FILE *out,
		     struct weir_error *err);
