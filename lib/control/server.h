/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An HTTP server on the event loop. It knows nothing of weir, and bounds the memory and the
 * descriptors that clients can take.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "os/event_loop.h"

/* The limits of each listener. One client more closes the one that has been idle longest. */
#define WEIR_SERVER_CLIENTS 32
#define WEIR_SERVER_STREAMS 16
#define WEIR_SERVER_BODY_BYTES 65536

struct weir_listener;
struct weir_server;

struct weir_http_request {
	bool trusted; /* it came by the Unix socket, and not by TCP */
	const char *method; /* "GET", "POST", "PATCH", or "" for any other */
	const char *path;
	const char *query; /* or NULL */
	const char *body;
	size_t body_bytes;
	bool may_stream;
	double waited_s; /* since it was first deferred */
	/* Its headers of these names, or NULL. */
	const char *authorization;
	const char *content_type;
	const char *host;
	const char *origin;
};

/* Parses the body, which may be a file with a byte order mark. NULL if it is not JSON. */
json_t *weir_http_request_json(const struct weir_http_request *request, json_error_t *error);

struct weir_http_answer {
	FILE *body;
	int status;
	const char *type;
	const char *allow; /* with status 405 */
	bool streams; /* the body stays open for the lines of weir_server_broadcast() */
	bool is_deferred; /* nothing is sent yet: weir_server_retry() gives the request again */
};

typedef void weir_http_handler(void *context, const struct weir_http_request *request,
			       struct weir_http_answer *answer);

/* The loop outlives the server. */
struct weir_server *weir_server_create(struct weir_event_loop *loop, weir_http_handler *handler,
				       void *context);
/* Stops listening, and closes all connections but those with a deferred answer. Accepts NULL. */
void weir_server_stop(struct weir_server *server);
/* Sends what can be sent without waiting, and closes everything. Accepts NULL. */
void weir_server_destroy(struct weir_server *server);

/* Takes over a listening socket: at most one that is trusted, and one that is not. */
void weir_server_accept(struct weir_server *server, int fd, bool trusted);
/*
 * In place of the one that is not trusted: a listener with TLS, whose requests may have bodies. It
 * outlives the server, which then closes at once and leaves its last answers unsent.
 */
void weir_server_accept_api(struct weir_server *server, struct weir_listener *api,
			    size_t body_bytes);

/* Gives the handler each request whose answer it has deferred. */
void weir_server_retry(struct weir_server *server);

/* Adds a line to every stream. One that is far behind misses it, and is later told how many. */
void weir_server_broadcast(struct weir_server *server, const char *line);
