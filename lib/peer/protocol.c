/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/protocol.h"

#include <errno.h>
#include <glib.h>

#include "spec/profile.h"
#include "wire/roce.h"

enum kind {
	KIND_END,
	KIND_NUMBER,
	KIND_BYTES,
	KIND_TEXT,
};

struct field {
	enum kind kind;
	size_t offset;
	size_t bytes;
	uint64_t min, max;
};

#define FIELD(kind, member, min, max) \
	{ \
		KIND_##kind, offsetof(struct weir_peer_message, member), \
			sizeof(((struct weir_peer_message *)NULL)->member), (min), (max) \
	}
#define RANGE(member, min, max) FIELD(NUMBER, member, min, max)
#define NUMBER(member) RANGE(member, 0, UINT64_MAX)
#define FLAG(member) RANGE(member, 0, 1)
#define LENGTH(member) RANGE(member, 0, WEIR_MAX_MESSAGE_BYTES)
#define BYTES(member) FIELD(BYTES, member, 0, 0)
#define TEXT(member) FIELD(TEXT, member, 0, 0)
#define QP RANGE(qp, 0, WEIR_PEER_MAX_QPS - 1)
#define GREETING \
	RANGE(greeting.magic, WEIR_PEER_MAGIC, WEIR_PEER_MAGIC), NUMBER(greeting.version), \
		BYTES(greeting.nonce)
#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

static const struct field no_fields[] = {{0}};

static const struct field *const layouts[WEIR_PEER_TYPES] = {
	[WEIR_PEER_HELLO] = FIELDS(GREETING),
	[WEIR_PEER_PROOF] = FIELDS(GREETING, BYTES(greeting.proof)),
	[WEIR_PEER_ERROR] = FIELDS(TEXT(text)),
	[WEIR_PEER_WELCOME] = FIELDS(BYTES(greeting.proof), NUMBER(greeting.limits.memory_bytes),
				     RANGE(greeting.limits.qps, 0, WEIR_PEER_MAX_QPS)),
	[WEIR_PEER_BEAT] = no_fields,
	[WEIR_PEER_OPEN] =
		FIELDS(RANGE(open.timeout_ms, 1, WEIR_MAX_PEER_TIMEOUT_PS / WEIR_MS),
		       LENGTH(open.longest_sent_bytes), NUMBER(open.gid_index),
		       RANGE(open.ip.version, 4, 6), BYTES(open.ip.bytes), TEXT(open.device)),
	[WEIR_PEER_OPENED] =
		FIELDS(NUMBER(nic.gid_index), NUMBER(nic.pmtu_bytes), NUMBER(nic.max_message_bytes),
		       RANGE(nic.max_reads, 1, UINT8_MAX), NUMBER(nic.port), TEXT(nic.device),
		       TEXT(nic.firmware)),
	[WEIR_PEER_CREATE] =
		FIELDS(QP, RANGE(create.verb, 0, WEIR_VERB_READ), FLAG(create.immediate),
		       FLAG(create.receives), RANGE(create.depth, 1, WEIR_PEER_MAX_DEPTH),
		       RANGE(create.places, 1, WEIR_PEER_MAX_PLACES), LENGTH(create.longest_bytes),
		       RANGE(create.messages, 1, UINT64_MAX)),
	[WEIR_PEER_CREATED] =
		FIELDS(QP, RANGE(created.qpn, 0, WEIR_QPN_MASK), NUMBER(created.region.address),
		       NUMBER(created.region.key), LENGTH(created.region.stride_bytes),
		       RANGE(created.region.place_mask, 0, WEIR_PEER_MAX_PLACES - 1)),
	[WEIR_PEER_CONNECT] = FIELDS(
		QP, RANGE(connect.other.qpn, 0, WEIR_QPN_MASK),
		NUMBER(connect.other.region.address), NUMBER(connect.other.region.key),
		LENGTH(connect.other.region.stride_bytes),
		RANGE(connect.other.region.place_mask, 0, WEIR_PEER_MAX_PLACES - 1),
		RANGE(connect.ip.version, 4, 6), BYTES(connect.ip.bytes),
		RANGE(connect.send_psn, 0, WEIR_PSN_MASK),
		RANGE(connect.receive_psn, 0, WEIR_PSN_MASK),
		RANGE(connect.pmtu_bytes, 256, WEIR_MAX_PMTU_BYTES), NUMBER(connect.traffic_class),
		RANGE(connect.priority, 0, WEIR_PRIORITIES - 1), RANGE(connect.timeout, 1, 31),
		RANGE(connect.retries, 0, 7), RANGE(connect.max_reads, 1, UINT8_MAX)),
	[WEIR_PEER_CONNECTED] = FIELDS(QP),
	[WEIR_PEER_POST] = FIELDS(QP, RANGE(run.count, 1, WEIR_PEER_MAX_DEPTH), LENGTH(run.bytes)),
	[WEIR_PEER_COMPLETED] = FIELDS(QP, NUMBER(completed)),
	[WEIR_PEER_FAILED] = FIELDS(QP, TEXT(text)),
	[WEIR_PEER_STOP] = no_fields,
	[WEIR_PEER_CHECK] = FIELDS(QP, NUMBER(run.first), RANGE(run.count, 1, WEIR_PEER_MAX_PLACES),
				   LENGTH(run.bytes), FLAG(run.stamped)),
	[WEIR_PEER_FINISH] = no_fields,
	[WEIR_PEER_CHECKED] =
		FIELDS(QP, RANGE(checked.bytes, 0, WEIR_PEER_MAX_REGION_BYTES),
		       RANGE(checked.errors, 0, UINT64_C(1) << 40), NUMBER(checked.receives)),
	[WEIR_PEER_COUNTER] = FIELDS(NUMBER(counter.change), TEXT(counter.name)),
	[WEIR_PEER_FINISHED] = no_fields,
};

/* Converts between network and host byte order, in either direction. */
static void copy_number(uint8_t *to, const uint8_t *from, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		to[i] = from[BYTE_ORDER == LITTLE_ENDIAN ? bytes - 1 - i : i];
}

/* Returns how much it took, or 0 if the field is cut short or out of its limits. */
static size_t parse_field(const struct field *field, const uint8_t *data, size_t bytes, uint8_t *to)
{
	if (field->kind == KIND_TEXT) {
		if (bytes == 0 || data[0] >= bytes || data[0] >= field->bytes)
			return 0;
		for (size_t i = 0; i < data[0]; i++) {
			if (!g_ascii_isprint(data[1 + i]))
				return 0;
			to[i] = data[1 + i];
		}
		return 1 + (size_t)data[0];
	}
	if (bytes < field->bytes)
		return 0;
	if (field->kind == KIND_BYTES) {
		memcpy(to, data, field->bytes);
		return field->bytes;
	}

	uint64_t number = 0;

	for (size_t i = 0; i < field->bytes; i++)
		number = number << 8 | data[i];
	copy_number(to, data, field->bytes);
	return number >= field->min && number <= field->max ? field->bytes : 0;
}

bool weir_peer_is_counter_name(const char *name)
{
	const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz"
					   "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	return length > 0 && length < WEIR_RDMA_NAME_BYTES && name[length] == '\0';
}

/* Checks the rules that involve several fields, or that a range cannot express. */
static bool makes_sense(const struct weir_peer_message *message)
{
	const struct weir_peer_create *create = &message->create;
	const struct weir_peer_connect *connect = &message->connect;

	switch (message->type) {
	case WEIR_PEER_OPEN:
		return message->open.ip.version != 5;
	case WEIR_PEER_CREATE:
		return (__builtin_popcount(create->places) == 1 ||
			create->places == create->messages) &&
		       !(create->immediate && create->verb == WEIR_VERB_READ);
	case WEIR_PEER_CONNECT:
		return connect->ip.version != 5 && __builtin_popcount(connect->pmtu_bytes) == 1;
	case WEIR_PEER_COUNTER:
		return weir_peer_is_counter_name(message->counter.name);
	default:
		return true;
	}
}

int weir_peer_parse(const uint8_t *data, size_t bytes, struct weir_peer_message *message)
{
	if (bytes < WEIR_PEER_HEADER_BYTES)
		return 0;

	const size_t end = WEIR_PEER_HEADER_BYTES + (size_t)weir_get16(data + 1);
	size_t at = WEIR_PEER_HEADER_BYTES;

	if (data[0] == 0 || data[0] >= WEIR_PEER_TYPES || end > WEIR_PEER_MAX_BYTES)
		return -EPROTO;
	if (bytes < end)
		return 0;
	memset(message, 0, sizeof(*message));
	message->type = data[0];
	for (const struct field *field = layouts[data[0]]; field->kind != KIND_END; field++) {
		const size_t taken =
			parse_field(field, data + at, end - at, (uint8_t *)message + field->offset);

		if (taken == 0)
			return -EPROTO;
		at += taken;
	}
	return at == end && makes_sense(message) ? (int)end : -EPROTO;
}

static size_t write_field(const struct field *field, const uint8_t *from, uint8_t *data)
{
	if (field->kind == KIND_TEXT) {
		data[0] = (uint8_t)strnlen((const char *)from, field->bytes - 1);
		for (size_t i = 0; i < data[0]; i++)
			data[1 + i] = g_ascii_isprint(from[i]) ? from[i] : '?';
		return 1 + (size_t)data[0];
	}
	if (field->kind == KIND_BYTES)
		memcpy(data, from, field->bytes);
	else
		copy_number(data, from, field->bytes);
	return field->bytes;
}

size_t weir_peer_write(uint8_t data[WEIR_PEER_MAX_BYTES], const struct weir_peer_message *message)
{
	size_t at = WEIR_PEER_HEADER_BYTES;

	for (const struct field *field = layouts[message->type]; field->kind != KIND_END; field++)
		at += write_field(field, (const uint8_t *)message + field->offset, data + at);
	data[0] = message->type;
	weir_put16(data + 1, (uint16_t)(at - WEIR_PEER_HEADER_BYTES));
	return at;
}
