/* SPDX-License-Identifier: BSD-3-Clause */
/* One request a connection. It reads answers only as weir's own server writes them. */
#include "control/cli/client.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/server.h"
#include "control/socket.h"
#include "os/system.h"

/* A weir that is setting up does not answer yet. */
#define PATIENCE_S 60
#define CONTENT_LENGTH "Content-Length:"

struct answer {
	FILE *in; /* at the body */
	size_t bytes; /* 0 for a stream, which comes in chunks */
};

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

/* Fails unless the answer says yes. */
static int read_head(const char *socket_path, struct answer *answer, struct weir_error *err)
{
	FILE *in = answer->in;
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
		if (strncmp(line, CONTENT_LENGTH, strlen(CONTENT_LENGTH)) == 0)
			answer->bytes = strtoul(line + strlen(CONTENT_LENGTH), NULL, 10);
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

/* A GET, or with `body` a POST. The caller closes answer->in if it is not NULL. */
static int ask(const char *socket_path, const char *target, const char *body, struct answer *answer,
	       struct weir_error *err)
{
	const int fd = weir_socket_connect(socket_path, PATIENCE_S, err);

	*answer = (struct answer){.in = fd >= 0 ? fdopen(fd, "r") : NULL};
	if (fd < 0)
		return fd;
	if (answer->in == NULL) {
		close(fd);
		return WEIR_NO_MEMORY(err);
	}
	/* If this fails, reading says why. */
	dprintf(fd,
		"%s %s HTTP/1.1\r\nHost: weir\r\nConnection: close\r\n"
		"Content-Type: application/json\r\n" CONTENT_LENGTH " %zu\r\n\r\n%s",
		body != NULL ? "POST" : "GET", target, strlen(body ?: ""), body ?: "");
	return read_head(socket_path, answer, err);
}

static int ask_json(const char *socket_path, const char *target, const char *body, json_t **json,
		    struct weir_error *err)
{
	struct answer answer;
	const int rc = ask(socket_path, target, body, &answer, err)
			       ?: read_json(socket_path, answer.in, json, err);

	if (answer.in != NULL)
		fclose(answer.in);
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

/* Returns whether all the bytes came. They are whole lines, and one that is cut off is left out. */
static bool copy_lines(FILE *in, size_t bytes, FILE *out)
{
	char *line = NULL;
	size_t room = 0, copied = 0;
	ssize_t length;

	while (copied < bytes && (length = getline(&line, &room, in)) > 0 &&
	       line[length - 1] == '\n') {
		fputs(line, out);
		copied += (size_t)length;
	}
	free(line);
	return copied == bytes;
}

/* A run that ends in order sends an empty chunk last. */
static int follow(const char *socket_path, FILE *in, FILE *out, struct weir_error *err)
{
	const struct timeval for_ever = {0};
	char line[32];

	setsockopt(fileno(in), SOL_SOCKET, SO_RCVTIMEO, &for_ever, sizeof(for_ever));
	while (fgets(line, sizeof(line), in) != NULL) {
		const size_t bytes = strtoul(line, NULL, 16);

		if (bytes == 0)
			return 0;
		if (!copy_lines(in, bytes, out) || fgets(line, sizeof(line), in) == NULL)
			break;
		/* The caller looks at `out`. */
		if (fflush(out) != 0)
			return 0;
	}
	return WEIR_FAIL(err, ECONNRESET,
			 "the events from %s broke off: that weir was killed, or ended while this "
			 "reader was far behind",
			 socket_path);
}

int weir_client_copy(const char *socket_path, const char *route, bool follows, FILE *out,
		     struct weir_error *err)
{
	struct answer answer;
	int rc = ask(socket_path, route, NULL, &answer, err);

	if (rc == 0 && follows)
		rc = follow(socket_path, answer.in, out, err);
	else if (rc == 0 && !copy_lines(answer.in, answer.bytes, out))
		rc = fail_to_read(socket_path, answer.in, err);
	if (answer.in != NULL)
		fclose(answer.in);
	return rc;
}
