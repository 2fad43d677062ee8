/* SPDX-License-Identifier: BSD-3-Clause */
#include "dut/reply.h"

#include <event2/buffer.h>
#include <glib.h>
#include <string.h>

#define MAX_BYTES ((size_t)WEIR_DUT_MAX_ANSWER_MIB << 20)
#define TELLING_BYTES 4 /* of a password */
#define QUOTED_BYTES 200 /* of a message */

struct weir_dut_reply weir_dut_reply_new(void)
{
	return (struct weir_dut_reply){.data = evbuffer_new()};
}

void weir_dut_reply_free(struct weir_dut_reply *reply)
{
	evbuffer_free(reply->data);
	g_free(reply->status);
	g_free(reply->message);
}

static void keep_value(char **value, const char *name, const char *line, size_t bytes)
{
	const size_t length = strlen(name);

	if (bytes < length || g_ascii_strncasecmp(line, name, length) != 0)
		return;
	g_free(*value);
	*value = g_strstrip(g_strndup(line + length, bytes - length));
}

bool weir_dut_reply_add_header(struct weir_dut_reply *reply, const char *line, size_t bytes)
{
	keep_value(&reply->status, "grpc-status:", line, bytes);
	keep_value(&reply->message, "grpc-message:", line, bytes);
	return (reply->bytes += bytes) <= MAX_BYTES;
}

bool weir_dut_reply_add_data(struct weir_dut_reply *reply, const void *data, size_t bytes)
{
	return (reply->bytes += bytes) <= MAX_BYTES && evbuffer_add(reply->data, data, bytes) == 0;
}

/* A device may escape a password that it quotes, or cut it short. So any piece of it counts. */
static bool reveals(const char *text, const char *password)
{
	const size_t length = strlen(password), piece = MIN(length, TELLING_BYTES);

	for (size_t at = 0; at + piece <= length; at++) {
		if (memmem(text, strlen(text), password + at, piece) != NULL)
			return true;
	}
	return false;
}

static int refuse(const struct weir_dut_reply *reply, const char *password, struct weir_error *err)
{
	guint64 status = WEIR_GRPC_UNKNOWN;
	g_autofree char *message = g_uri_unescape_string(reply->message, NULL);
	g_autofree char *text = g_strndup(message ?: "", QUOTED_BYTES);

	g_ascii_string_to_unsigned(reply->status, 10, 0, G_MAXUINT, &status, NULL);
	/* A device may well quote the login that it refuses. */
	if (status == WEIR_GRPC_UNAUTHENTICATED)
		return WEIR_FAIL(err, EACCES,
				 password != NULL
					 ? "it refused the login"
					 : "it requires a login; add login=FILE or cert=FILE");

	const bool is_quoted = text[0] != '\0' && (password == NULL || !reveals(text, password));
	const bool lacks = status == WEIR_GRPC_NOT_FOUND || status == WEIR_GRPC_UNIMPLEMENTED ||
			   status == WEIR_GRPC_INVALID_ARGUMENT;

	return WEIR_FAIL(err, lacks ? ENOENT : EIO, "it answered %s%s%s",
			 weir_grpc_status_name(status), is_quoted ? ": " : "",
			 is_quoted ? text : "");
}

int weir_dut_reply_read(struct weir_dut_reply *reply, const char *password,
			const ProtobufCMessageDescriptor *type, ProtobufCMessage **answer,
			struct weir_error *err)
{
	*answer = NULL;
	if (reply->bytes > MAX_BYTES)
		return WEIR_FAIL(err, E2BIG, "its answer is longer than %d MiB",
				 WEIR_DUT_MAX_ANSWER_MIB);
	if (reply->status == NULL)
		return WEIR_FAIL(err, EPROTO, "its answer is not gRPC; is that its gNMI port?");
	if (strcmp(reply->status, "0") != 0)
		return refuse(reply, password, err);
	if (weir_grpc_take(reply->data, type, MAX_BYTES, answer, err) != WEIR_GRPC_OK)
		return -EBADMSG;
	if (*answer != NULL && evbuffer_get_length(reply->data) == 0)
		return 0;
	protobuf_c_message_free_unpacked(g_steal_pointer(answer), NULL);
	return WEIR_FAIL(err, EBADMSG, "its answer is not one whole message");
}
