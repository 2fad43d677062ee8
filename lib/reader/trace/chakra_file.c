/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/chakra_file.h"

#include <glib.h>
#include <inttypes.h>

#include "base/macros.h"
#include "reader/trace/chakra.pb-c.h"

#define MAX_MESSAGE_BYTES (64 << 20)
#define MAX_LENGTH_BYTES 4 /* of the varint of a length within that limit */

/* Has the next message ready at input->at. Returns 1, or 0 at the end of the file. */
static int frame_message(struct weir_input *input, size_t *bytes, struct weir_error *err)
{
	unsigned int used = 0;
	int rc;

	*bytes = 0;
	while ((rc = weir_input_need(input, used + 1, err)) > 0 && used < MAX_LENGTH_BYTES) {
		*bytes |= (size_t)(input->at[used] & 0x7f) << 7 * used;
		if (input->at[used++] < 0x80)
			break;
	}
	if (rc > 0 && (input->at[used - 1] >= 0x80 || *bytes > MAX_MESSAGE_BYTES))
		return WEIR_FAIL(err, EINVAL, "a message is longer than %d MiB",
				 MAX_MESSAGE_BYTES >> 20);
	if (rc > 0) {
		input->at += used;
		rc = weir_input_need(input, *bytes, err);
	}
	if (rc == 0 && (used > 0 || input->is_cut_off))
		return WEIR_FAIL(err, EINVAL, "the file is cut short");
	return rc;
}

static int read_header(struct weir_input *input, struct weir_error *err)
{
	size_t bytes;
	const int rc = frame_message(input, &bytes, err);
	Chakra__Header *header = rc > 0 ? chakra__header__unpack(NULL, bytes, input->at) : NULL;

	if (rc == 0)
		return WEIR_FAIL(err, EINVAL, "the file is empty");
	if (rc == -EIO)
		return rc;
	if (header == NULL)
		return WEIR_FAIL(err, EINVAL,
				 "it does not begin as a Chakra trace does; PyTorch's JSON must "
				 "first go through chakra_converter, and AICB's files must not be "
				 "compressed");
	chakra__header__free_unpacked(header, NULL);
	input->at += bytes;
	return 0;
}

int weir_chakra_open(struct weir_chakra_file *file, const char *path, struct weir_error *err)
{
	FILE *plain = fopen(path, "re");

	*file = (struct weir_chakra_file){0};
	if (plain == NULL)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	file->stream = weir_digest_stream(plain, &file->digest);
	if (file->stream == NULL)
		return WEIR_NO_MEMORY(err);
	return weir_input_open(&file->input, file->stream, err) ?: read_header(&file->input, err);
}

static int64_t integer_of(const Chakra__Attribute *attribute)
{
	switch (attribute->value_case) {
	case CHAKRA__ATTRIBUTE__VALUE_AS_INT32:
	case CHAKRA__ATTRIBUTE__VALUE_AS_SINT32:
	case CHAKRA__ATTRIBUTE__VALUE_AS_SFIXED32:
		return attribute->as_int32;
	case CHAKRA__ATTRIBUTE__VALUE_AS_UINT32:
	case CHAKRA__ATTRIBUTE__VALUE_AS_FIXED32:
		return attribute->as_uint32;
	case CHAKRA__ATTRIBUTE__VALUE_AS_INT64:
	case CHAKRA__ATTRIBUTE__VALUE_AS_SINT64:
	case CHAKRA__ATTRIBUTE__VALUE_AS_SFIXED64:
		return attribute->as_int64;
	case CHAKRA__ATTRIBUTE__VALUE_AS_UINT64:
	case CHAKRA__ATTRIBUTE__VALUE_AS_FIXED64:
		return (int64_t)MIN(attribute->as_uint64, (uint64_t)INT64_MAX);
	case CHAKRA__ATTRIBUTE__VALUE_AS_BOOL:
		return attribute->as_bool;
	default:
		return WEIR_CHAKRA_ABSENT;
	}
}

static void read_pg_name(const Chakra__Attribute *attribute, struct weir_chakra_node *node)
{
	const int64_t number = integer_of(attribute);

	if (attribute->value_case == CHAKRA__ATTRIBUTE__VALUE_AS_STRING)
		g_strlcpy(node->pg_name, attribute->as_string, sizeof(node->pg_name));
	else if (number != WEIR_CHAKRA_ABSENT)
		snprintf(node->pg_name, sizeof(node->pg_name), "%" PRId64, number);
}

static void read_attributes(const Chakra__Node *message, struct weir_chakra_node *node)
{
	const struct {
		const char *name;
		int64_t *value;
	} integers[] = {
		{"is_cpu_op", &node->is_cpu_op}, {"tid", &node->tid},
		{"stream", &node->stream},	 {"num_ops", &node->num_ops},
		{"comm_type", &node->comm_type}, {"comm_size", &node->comm_size},
		{"comm_src", &node->comm_src},	 {"comm_dst", &node->comm_dst},
		{"comm_tag", &node->comm_tag},
	};

	for (size_t i = 0; i < WEIR_DIM(integers); i++)
		*integers[i].value = WEIR_CHAKRA_ABSENT;
	for (size_t a = 0; a < message->n_attributes; a++) {
		const Chakra__Attribute *attribute = message->attributes[a];

		if (strcmp(attribute->name, "pg_name") == 0)
			read_pg_name(attribute, node);
		for (size_t i = 0; i < WEIR_DIM(integers); i++) {
			if (strcmp(attribute->name, integers[i].name) == 0)
				*integers[i].value = integer_of(attribute);
		}
	}
}

static void free_message(struct weir_chakra_file *file)
{
	chakra__node__free_unpacked(file->message, NULL);
	file->message = NULL;
}

static int read_message(struct weir_chakra_file *file, struct weir_error *err)
{
	size_t bytes;
	const int rc = frame_message(&file->input, &bytes, err);

	if (rc <= 0)
		return rc;
	file->message = chakra__node__unpack(NULL, bytes, file->input.at);
	file->input.at += bytes;
	return file->message != NULL ? 1 : WEIR_FAIL(err, EINVAL, "a message is damaged");
}

int weir_chakra_next(struct weir_chakra_file *file, struct weir_chakra_node *node,
		     struct weir_error *err)
{
	free_message(file);

	const int rc = read_message(file, err);
	const Chakra__Node *message = file->message;

	if (rc < 0)
		weir_error_prefix(err, "after %" PRIu64 " nodes", file->node_count);
	if (message == NULL)
		return MIN(rc, 0);
	*node = (struct weir_chakra_node){
		.id = message->id,
		.name = message->name,
		.type = message->type,
		.duration_us = message->duration_us,
		.dependencies = message->dependencies,
		.dependency_count = message->n_dependencies,
		.inputs = message->inputs != NULL ? message->inputs->values : "",
	};
	read_attributes(message, node);
	file->node_count++;
	return 1;
}

void weir_chakra_close(struct weir_chakra_file *file)
{
	free_message(file);
	weir_input_close(&file->input);
	if (file->stream != NULL)
		fclose(file->stream);
}
