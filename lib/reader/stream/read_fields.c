/* SPDX-License-Identifier: BSD-3-Clause */
/* The `fields` of a stream: where each is in a frame, and the values that it takes. */
#include "base/macros.h"
#include "reader/key_tables.h"
#include "reader/stream/stream_reader.h"
#include "wire/ip.h"

#define WIDEST_BITS 128

/* Within a header. */
struct place {
	uint16_t first_bit;
	uint8_t bits;
};

static const char *const names[] = {"ethernet.dst", "ethernet.src", "ip.src", "ip.dst",
				    "ip.dscp",	    "ip.ecn",	    "ip.ttl", "ip.flow_label",
				    "udp.src_port", "udp.dst_port", NULL};

/* In the order of `names`. WEIR_HEADER_IPV4 stands for both versions. */
static const struct named {
	enum weir_header_kind header;
	struct place place;
	struct place in_ipv6;
} named[] = {
	{WEIR_HEADER_ETHERNET, .place = {0, 48}},
	{WEIR_HEADER_ETHERNET, .place = {48, 48}},
	{WEIR_HEADER_IPV4, {8 * WEIR_OFFSET(ipv4, src), 32}, {8 * WEIR_OFFSET(ipv6, src), 128}},
	{WEIR_HEADER_IPV4, {8 * WEIR_OFFSET(ipv4, dst), 32}, {8 * WEIR_OFFSET(ipv6, dst), 128}},
	{WEIR_HEADER_IPV4, {8, 6}, {4, 6}},
	{WEIR_HEADER_IPV4, {14, 2}, {10, 2}},
	{WEIR_HEADER_IPV4, {8 * WEIR_OFFSET(ipv4, ttl), 8}, {8 * WEIR_OFFSET(ipv6, hop_limit), 8}},
	{WEIR_HEADER_IPV4, {0, 0}, {12, 20}},
	{WEIR_HEADER_UDP, .place = {8 * WEIR_OFFSET(udp, src_port), 16}},
	{WEIR_HEADER_UDP, .place = {8 * WEIR_OFFSET(udp, dst_port), 16}},
};

struct given {
	unsigned int name;
	uint32_t byte;
	uint32_t bit;
	uint32_t bits;
	uint64_t count;
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct given, field)
static const struct weir_key named_keys[] = {{KEY("name", CHOICE, name), .choices = names}, {0}};
static const struct weir_key placed_keys[] = {
	{KEY("byte", INTEGER, byte), .max = WEIR_MAX_RAW_HEADER_BYTES - 1, .required = true},
	{KEY("bit", INTEGER, bit), .preset = "0", .max = 7},
	{KEY("bits", INTEGER, bits), .min = 1, .max = WIDEST_BITS, .required = true},
	{0},
};
static const struct weir_key values_keys[] = {{.name = "values"}, {0}};
static const struct weir_key counter_keys[] = {
	{.name = "start", .required = true},
	{.name = "step"},
	{KEY("count", INTEGER, count), .min = 1, .max = INT64_MAX, .required = true},
	{0},
};
static const struct weir_key random_keys[] = {
	{.name = "min", .required = true}, {.name = "max", .required = true}, {0}};

const struct weir_key *const weir_header_field_tables[] = {named_keys,	 placed_keys, values_keys,
							   counter_keys, random_keys, NULL};

static bool parse_number(const char *text, weir_field_value *value)
{
	const unsigned int base = g_ascii_strncasecmp(text, "0x", 2) == 0 ? 16 : 10;
	const char *digit = base == 16 ? text + 2 : text;

	*value = 0;
	do {
		const unsigned int next = (unsigned int)g_ascii_xdigit_value(*digit);

		if (next >= base || __builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, next, value))
			return false;
	} while (*++digit != '\0');
	return true;
}

static bool parse_value(const char *text, weir_field_value *value)
{
	struct weir_ip ip;
	uint64_t mac;

	if (parse_number(text, value))
		return true;
	if (weir_mac_parse(text, &mac)) {
		*value = mac;
		return true;
	}
	if (!weir_ip_parse(text, &ip))
		return false;
	*value = 0;
	for (unsigned int i = 0; i < weir_ip_bytes(&ip); i++)
		*value = *value << 8 | ip.bytes[i];
	return true;
}

static int read_value(const struct weir_setting *setting, const struct weir_varying_field *field,
		      weir_field_value *value, struct weir_error *err)
{
	const bool is_negative = setting->text != NULL && setting->text[0] == '-' &&
				 g_strcmp0(setting->name, "step") == 0;

	if (setting->text == NULL || !parse_value(setting->text + is_negative, value) ||
	    *value >> (field->bits - 1) > 1)
		return weir_setting_reject(setting, err,
					   "a number, an IP address or a MAC, of at most %u bits",
					   field->bits);
	*value = is_negative ? -*value : *value;
	return 0;
}

static int read_values(const struct weir_setting *list, struct weir_varying_field *field,
		       struct weir_error *err)
{
	int rc = weir_setting_need_values(list, err);

	if (rc == 0 &&
	    (weir_setting_count(list) == 0 || weir_setting_count(list) > WEIR_MAX_FIELD_VALUES))
		return WEIR_REFUSE(list, err, "give 1 to %d values", WEIR_MAX_FIELD_VALUES);
	field->values = g_new0(weir_field_value, weir_setting_count(list));
	WEIR_FOR_EACH_SETTING(item, list)
		rc = rc ?: read_value(item, field, &field->values[field->count++], err);
	return rc;
}

static int read_counter(const struct weir_setting *group, struct weir_varying_field *field,
			struct weir_error *err)
{
	const struct weir_setting *step = weir_setting_find(group, "step");

	field->step = 1;
	return read_value(weir_setting_find(group, "start"), field, &field->start, err)
		       ?: (step != NULL ? read_value(step, field, &field->step, err) : 0);
}

static int read_random(const struct weir_setting *group, struct weir_varying_field *field,
		       struct weir_error *err)
{
	weir_field_value max = 0;

	if (read_value(weir_setting_find(group, "min"), field, &field->start, err) < 0 ||
	    read_value(weir_setting_find(group, "max"), field, &max, err) < 0)
		return -EINVAL;
	if (max < field->start || max - field->start > UINT64_MAX)
		return WEIR_REFUSE(group, err,
				   "max must be at least min, and at most 2^64 - 1 above it");
	field->step = 1;
	field->count = (uint64_t)(max - field->start + 1);
	return 0;
}

/* The first header of that kind in a raw stream, or NULL. */
static const struct weir_raw_header *find_header(const struct weir_raw_headers *headers,
						 enum weir_header_kind kind)
{
	for (const struct weir_raw_header *header = headers->list;
	     header < headers->list + headers->count; header++) {
		if (header->kind == kind ||
		    (kind == WEIR_HEADER_IPV4 && header->kind == WEIR_HEADER_IPV6))
			return header;
	}
	return NULL;
}

/* Returns the senders' IP version, or 0 if they differ in it. */
static unsigned int ip_version(const struct weir_job_reader *reader)
{
	const struct weir_ranks *from = &reader->job->from;
	const unsigned int version = reader->lab->nodes[from->at[0].node].host.ip.version;

	for (uint32_t i = 1; i < from->count; i++) {
		if (reader->lab->nodes[from->at[i].node].host.ip.version != version)
			return 0;
	}
	return version;
}

static int place_by_name(const struct weir_job_reader *reader, const struct weir_setting *name,
			 const struct named *it, struct weir_varying_field *field)
{
	const struct weir_raw_headers *headers = reader->job->stream.headers;
	const struct weir_raw_header *raw =
		headers != NULL ? find_header(headers, it->header) : NULL;
	const bool is_ip = it->header == WEIR_HEADER_IPV4;
	const bool v6 = raw != NULL ? raw->kind == WEIR_HEADER_IPV6 : ip_version(reader) == 6;
	const struct place place = is_ip && v6 ? it->in_ipv6 : it->place;

	if (headers == NULL && is_ip && ip_version(reader) == 0)
		return WEIR_REFUSE(name, reader->err, "the senders have both IPv4 and IPv6");
	if (place.bits == 0 || (headers != NULL && raw == NULL))
		return WEIR_REFUSE(name, reader->err, "this stream's headers have no %s",
				   name->text);
	if (headers == NULL &&
	    (strcmp(name->text, "ethernet.dst") == 0 || strcmp(name->text, "udp.dst_port") == 0))
		return WEIR_REFUSE(
			name, reader->err,
			"the receiver would not take such frames; use protocol = \"raw\"");
	field->base = raw != NULL ? WEIR_HEADER_ETHERNET : it->header;
	field->byte = (raw != NULL ? raw->at : 0) + place.first_bit / 8;
	field->bit = place.first_bit % 8;
	field->bits = place.bits;
	return 0;
}

static int place_by_offset(const struct weir_job_reader *reader, const struct weir_setting *group,
			   const struct given *given, struct weir_varying_field *field)
{
	const uint32_t header_bytes = reader->job->stream.headers->bytes;

	if (given->bit + given->bits > WIDEST_BITS)
		return WEIR_REFUSE(group, reader->err, "bit and bits must add up to at most %d",
				   WIDEST_BITS);
	if (8 * given->byte + given->bit + given->bits > 8 * header_bytes)
		return WEIR_REFUSE(group, reader->err, "this reaches beyond the headers' %u bytes",
				   header_bytes);
	field->byte = (uint16_t)given->byte;
	field->bit = (uint8_t)given->bit;
	field->bits = (uint8_t)given->bits;
	return 0;
}

static int read_field(const struct weir_job_reader *reader, const struct weir_setting *group,
		      struct weir_varying_field *field)
{
	static const struct weir_key *const pattern_keys[] = {[WEIR_FIELD_VALUES] = values_keys,
							      [WEIR_FIELD_COUNTER] = counter_keys,
							      [WEIR_FIELD_RANDOM] = random_keys};
	struct given given = {0};
	int rc = weir_keys_check(group, weir_header_field_tables, reader->err);
	const struct weir_setting *name = weir_setting_find(group, "name");
	const struct weir_setting *values = weir_setting_find(group, "values");

	if (rc == 0 && name == NULL && reader->job->stream.headers == NULL)
		return WEIR_REFUSE(
			group, reader->err,
			"give the field's name; only a raw stream can place a field by its byte");
	if (values == NULL)
		field->pattern = weir_setting_find(group, "min") != NULL ||
						 weir_setting_find(group, "max") != NULL
					 ? WEIR_FIELD_RANDOM
					 : WEIR_FIELD_COUNTER;
	rc = rc
		     ?: weir_keys_load_tables(group,
					      WEIR_TABLES(name != NULL ? named_keys : placed_keys,
							  pattern_keys[field->pattern]),
					      &given, reader->err);
	if (rc == 0)
		rc = name != NULL ? place_by_name(reader, name, &named[given.name], field)
				  : place_by_offset(reader, group, &given, field);
	if (rc != 0 || values != NULL)
		return rc ?: read_values(values, field, reader->err);
	field->count = given.count;
	return (field->pattern == WEIR_FIELD_RANDOM ? read_random : read_counter)(group, field,
										  reader->err);
}

/* Sets *at to 0 if the field overlaps the two bytes there. */
static void yield_to(const struct weir_varying_field *field, uint16_t *at)
{
	if (field->byte < *at + 2 && 8 * field->byte + field->bit + field->bits > 8 * *at)
		*at = 0;
}

int weir_read_stream_fields(const struct weir_job_reader *reader)
{
	const struct weir_setting *list = weir_job_given(reader, "fields");
	struct weir_stream_spec *stream = &reader->job->stream;
	struct weir_raw_headers *headers = stream->headers;

	if (list == NULL)
		return 0;
	if (list->type != WEIR_SETTING_LIST || weir_setting_count(list) > WEIR_MAX_STREAM_FIELDS)
		return weir_setting_reject(
			list, reader->err,
			"a list of at most %d groups, as in ( { ... }, { ... } )",
			WEIR_MAX_STREAM_FIELDS);
	stream->fields = g_new0(struct weir_varying_field, weir_setting_count(list));
	WEIR_FOR_EACH_SETTING(group, list) {
		struct weir_varying_field *field = &stream->fields[stream->field_count++];

		if (read_field(reader, group, field) < 0)
			return -EINVAL;
		for (uint32_t i = 0; headers != NULL && i < headers->count; i++) {
			yield_to(field, &headers->list[i].length_at);
			yield_to(field, &headers->list[i].checksum_at);
		}
	}
	return 0;
}
