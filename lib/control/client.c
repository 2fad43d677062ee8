/* SPDX-License-Identifier: BSD-3-Clause */
/* It speaks HTTP/1.0, in which an answer simply ends with its connection. */
#include "control/client.h"

#include <event2/http.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/server.h"
#include "control/socket.h"
#include "run/system.h"

/* A weir that is setting up does not answer yet. */
#define PATIENCE_S 60

static int fail_to_read(const char *socket_path, FILE *in, struct weir_error *err)
{
	if (!ferror(in) || errno == ECONNRESET)
		return WEIR_FAIL(err, ECONNRESET, "the weir at %s ended before it had answered",
				 socket_path);
	if (errno == EAGAIN)
		return WEIR_FAIL(err, ETIMEDOUT, "the weir at %s did not answer in %d s",
				 socket_path, PATIENCE_S);
	return WEIR_FAIL_ERRNO(err, "cannot read from %s", socket_path);
}

static int read_json(const char *socket_path, FILE *in, json_t **json, struct weir_error *err)
{
	json_error_t error;

	*json = json_loadf(in, 0, &error);
	if (*json != NULL)
		return 0;
	if (ferror(in) || json_error_code(&error) == json_error_premature_end_of_input)
		return fail_to_read(socket_path, in, err);
	return WEIR_FAIL(err, EPROTO, "the answer from %s is not JSON: %s", socket_path,
			 error.text);
}

/* Leaves `in` at the body of an answer that says yes. */
static int read_head(const char *socket_path, FILE *in, struct weir_error *err)
{
	char line[1024];
	json_t *refusal;

	if (fgets(line, sizeof(line), in) == NULL)
		return fail_to_read(socket_path, in, err);
	if (strncmp(line, "HTTP/1.", 7) != 0 || strlen(line) < 12)
		return WEIR_FAIL(err, EPROTO, "%s is not the control socket of a weir",
				 socket_path);

	const long status = strtol(line + 8, NULL, 10);

	do {
		if (fgets(line, sizeof(line), in) == NULL)
			return fail_to_read(socket_path, in, err);
	} while (strcmp(line, "\r\n") != 0);
	if (status == HTTP_OK)
		return 0;
	read_json(socket_path, in, &refusal, err);

	const char *why = json_string_value(json_object_get(refusal, "error"));

	if (why != NULL)
		weir_error_set(err, "%s", why);
	else
		weir_error_set(err, "%s answered with HTTP status %ld", socket_path, status);
	json_decref(refusal);
	return -EINVAL;
}

/* A GET, or with `body` a POST. The caller closes *in if it is not NULL. */
static int ask(const char *socket_path, const char *target, const char *body, FILE **in,
	       struct weir_error *err)
{
	const int fd = weir_socket_connect(socket_path, PATIENCE_S, err);

	*in = fd >= 0 ? fdopen(fd, "r") : NULL;
	if (fd < 0)
		return fd;
	if (*in == NULL) {
		close(fd);
		return WEIR_NO_MEMORY(err);
	}
	/* If this fails, reading says why. */
	dprintf(fd,
		"%s %s HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
		body != NULL ? "POST" : "GET", target, strlen(body ?: ""), body ?: "");
	return read_head(socket_path, *in, err);
}

static int ask_json(const char *socket_path, const char *target, const char *body, json_t **answer,
		    struct weir_error *err)
{
	FILE *in;
	const int rc =
		ask(socket_path, target, body, &in, err) ?: read_json(socket_path, in, answer, err);

	if (in != NULL)
		fclose(in);
	return rc;
}

int weir_client_get(const char *socket_path, const char *route, const char *only, json_t **answer,
		    struct weir_error *err)
{
	char *name = evhttp_encode_uri(only ?: "");
	char target[1024];

	*answer = NULL;
	if (name == NULL)
		return WEIR_NO_MEMORY(err);
	snprintf(target, sizeof(target), "%s%s%s", route, only != NULL ? "?only=" : "", name);
	free(name);
	return ask_json(socket_path, target, NULL, answer, err);
}

int weir_client_post(const char *socket_path, const char *route, const json_t *body,
		     json_t **answer, struct weir_error *err)
{
	char *text = json_dumps(body, JSON_COMPACT);
	int rc;

	*answer = NULL;
	if (text == NULL)
		rc = WEIR_NO_MEMORY(err);
	else if (strlen(text) > WEIR_SERVER_BODY_BYTES)
		rc = WEIR_FAIL(err, E2BIG, "a request may have at most %d bytes",
			       WEIR_SERVER_BODY_BYTES);
	else
		rc = ask_json(socket_path, route, text, answer, err);
	free(text);
	return rc;
}

int weir_client_copy(const char *socket_path, const char *route, bool follows, FILE *out,
		     struct weir_error *err)
{
	const struct timeval for_ever = {0};
	char *line = NULL;
	size_t room = 0;
	FILE *in;
	int rc = ask(socket_path, route, NULL, &in, err);

	if (rc == 0 && follows)
		setsockopt(fileno(in), SOL_SOCKET, SO_RCVTIMEO, &for_ever, sizeof(for_ever));
	/* The end of a run may cut a line off. */
	while (rc == 0 && !ferror(out) && getline(&line, &room, in) > 0 && strchr(line, '\n')) {
		fputs(line, out);
		if (follows)
			fflush(out);
	}
	if (rc == 0 && ferror(in))
		rc = fail_to_read(socket_path, in, err);
	free(line);
	if (in != NULL)
		fclose(in);
	return rc;
}
