/* SPDX-License-Identifier: BSD-3-Clause */
#include "perftest/exchange.h"

#include <glib.h>

#include "base/macros.h"
#include "wire/bytes.h"

/* From 6.28 on, perftest also swaps a raw struct, but it leaves that out for an older peer. */
#define OWN_VERSION "6.06"
#define OLDEST_VERSION 5.70
/* perftest lays out its buffer by the larger of each side's. */
#define PAGE_BYTES 4096
#define CACHE_LINE_BYTES 64
/* A PMTU's code is 1 to 5, for 256 to 4096 bytes. */
#define PMTU_BYTES(code) (128U << (code))
#define LARGEST_PMTU_CODE 5

const char *weir_perftest_program(enum weir_verb verb)
{
	static const char *const programs[] = {[WEIR_VERB_WRITE] = "ib_write_bw",
					       [WEIR_VERB_SEND] = "ib_send_bw",
					       [WEIR_VERB_READ] = "ib_read_bw"};

	return programs[verb];
}

static int swap(const struct weir_perftest_exchange *exchange, const uint8_t *own, uint8_t *other,
		size_t bytes, struct weir_error *err)
{
	const struct weir_perftest_line *line = &exchange->line;

	if (exchange->is_server)
		return line->receive(line->context, other, bytes, err)
			       ?: line->send(line->context, own, bytes, err);
	return line->send(line->context, own, bytes, err)
		       ?: line->receive(line->context, other, bytes, err);
}

/* Sends the low `bytes` of a number, and drops the other side's. */
static int tell(const struct weir_perftest_exchange *exchange, uint64_t number, size_t bytes,
		struct weir_error *err)
{
	uint8_t own[sizeof(number)], other[sizeof(number)];

	weir_put64(own, number);
	return swap(exchange, own + sizeof(own) - bytes, other, bytes, err);
}

static int swap_versions(struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	static const uint8_t own[WEIR_PERFTEST_VERSION_BYTES] = OWN_VERSION;
	char other[WEIR_PERFTEST_VERSION_BYTES + 1] = {0};
	const int rc = swap(exchange, own, (uint8_t *)other, sizeof(own), err);
	const size_t length = strspn(other, "0123456789.");

	if (rc != 0)
		return rc;
	if (length == 0 || length == sizeof(own) || other[length] != '\0')
		return WEIR_FAIL(err, EPROTO,
				 "it did not begin with a version: it is not perftest, or was "
				 "given --dont_xchg_versions");
	memcpy(exchange->version, other, length + 1);
	if (g_ascii_strtod(other, NULL) < OLDEST_VERSION)
		return WEIR_FAIL(err, EPROTO, "its version is %s, and weir needs %.2f or later",
				 other, OLDEST_VERSION);
	return 0;
}

/* perftest takes the smaller of the two. */
static int swap_pmtus(const struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	const uint8_t own[2] = {
		(uint8_t)('0' + __builtin_ctz(exchange->pmtu_bytes / PMTU_BYTES(0)))};
	uint8_t other[2] = {0};
	const int rc = swap(exchange, own, other, sizeof(own), err);
	const int code = other[0] - '0';

	if (rc != 0)
		return rc;
	if (code < 1 || code > LARGEST_PMTU_CODE)
		return WEIR_FAIL(err, EPROTO, "it sent no PMTU where perftest does");
	if (PMTU_BYTES(code) < exchange->pmtu_bytes)
		return WEIR_FAIL(
			err, EPROTO,
			"the job has a pmtu of %u, and it takes %u; set transport.pmtu, or "
			"raise its -m or the MTU of its interface",
			exchange->pmtu_bytes, PMTU_BYTES(code));
	return 0;
}

int weir_perftest_greet(struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	int rc = swap_versions(exchange, err);

	rc = rc ?: tell(exchange, PAGE_BYTES, sizeof(uint32_t), err);
	rc = rc ?: tell(exchange, CACHE_LINE_BYTES, sizeof(uint32_t), err);
	return rc ?: swap_pmtus(exchange, err);
}

static size_t record_bytes(const struct weir_perftest_exchange *exchange)
{
	return exchange->uses_cm ? WEIR_PERFTEST_BINARY_BYTES : WEIR_PERFTEST_TEXT_BYTES;
}

static int send_record(const struct weir_perftest_exchange *exchange,
		       const struct weir_perftest_record *record, struct weir_error *err)
{
	uint8_t data[WEIR_PERFTEST_TEXT_BYTES];

	(exchange->uses_cm ? weir_perftest_record_pack : weir_perftest_record_print)(record, data);
	return exchange->line.send(exchange->line.context, data, record_bytes(exchange), err);
}

static int receive_record(const struct weir_perftest_exchange *exchange,
			  struct weir_perftest_record *record, struct weir_error *err)
{
	uint8_t data[WEIR_PERFTEST_TEXT_BYTES];
	const int rc =
		exchange->line.receive(exchange->line.context, data, record_bytes(exchange), err);

	if (rc != 0)
		return rc;
	if (exchange->uses_cm)
		weir_perftest_record_unpack(record, data);
	else if (!weir_perftest_record_scan(record, data))
		return WEIR_FAIL(err, EPROTO,
				 "it sent something else where a QP's record belongs; is it %s, on "
				 "RoCE, and without -a or -b?",
				 weir_perftest_program(exchange->verb));
	return 0;
}

int weir_perftest_sync(const struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	static const uint8_t blank[WEIR_PERFTEST_BINARY_BYTES];
	uint8_t other[WEIR_PERFTEST_BINARY_BYTES];

	return swap(exchange, blank, other, sizeof(blank), err);
}

/* Which of the first `count` of the other side's QPs has this number, or `count`. */
static uint32_t find(const struct weir_perftest_exchange *exchange, uint32_t count, uint32_t qpn)
{
	uint32_t index = 0;

	while (index < count && exchange->other[index].qpn != qpn)
		index++;
	return index;
}

static int check_record(const struct weir_perftest_exchange *exchange,
			const struct weir_perftest_record *record, struct weir_error *err)
{
	char has[WEIR_IP_TEXT_BYTES], needs[WEIR_IP_TEXT_BYTES];

	/* With -R the connection manager has chosen the GID, whatever the record says. */
	if (!exchange->uses_cm && !weir_ip_equal(&record->ip, &exchange->other_ip))
		return WEIR_FAIL(err, EPROTO,
				 "its GID is %s, and the lab gives it %s; choose the RoCEv2 GID of "
				 "that address with its -d and -x",
				 weir_ip_format(&record->ip, has),
				 weir_ip_format(&exchange->other_ip, needs));
	/* The other programs say 1. */
	if (record->max_reads > 1 && exchange->verb != WEIR_VERB_READ)
		return WEIR_FAIL(err, EPROTO, "it seems to be ib_read_bw, and the job needs %s",
				 weir_perftest_program(exchange->verb));
	if (record->max_reads == 0 && exchange->verb == WEIR_VERB_READ)
		return WEIR_FAIL(err, EPROTO, "it takes no READs");
	return 0;
}

/* Receives the record of the other side's QP number `position`, and finds which of ours it is for.
 */
static int learn(struct weir_perftest_exchange *exchange, uint32_t position, struct weir_error *err)
{
	struct weir_perftest_record record;
	int rc = receive_record(exchange, &record, err);

	rc = rc ?: check_record(exchange, &record, err);
	if (rc != 0)
		return rc;
	if (position > 0 && record.qpn == exchange->other[exchange->order[0]].qpn)
		return WEIR_FAIL(err, EPROTO, "it has -q %u, and the job needs -q %u", position,
				 exchange->qp_count);

	const uint32_t index =
		exchange->uses_cm ? find(exchange, exchange->qp_count, record.qpn) : position;

	if (index == exchange->qp_count)
		return WEIR_FAIL(err, EPROTO, "it names QP %u, which it has not connected",
				 record.qpn);
	exchange->order[position] = index;
	exchange->other[index] = record;
	return 0;
}

int weir_perftest_introduce(struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < exchange->qp_count; i++) {
		/* A client's QP must be told the key of the QP that it is connected to. */
		if (exchange->is_server)
			rc = learn(exchange, i, err)
				     ?: send_record(exchange, &exchange->own[exchange->order[i]],
						    err);
		else
			rc = send_record(exchange, &exchange->own[i], err)
				     ?: learn(exchange, i, err);
	}
	return rc;
}

/* Swaps a record again. Which one comes shows how many QPs the other side has, and its program. */
static int repeat(const struct weir_perftest_exchange *exchange, uint32_t position,
		  struct weir_error *err)
{
	const uint32_t index = exchange->order[position];
	struct weir_perftest_record record;
	int rc = exchange->is_server ? 0 : send_record(exchange, &exchange->own[position], err);

	rc = rc ?: receive_record(exchange, &record, err);
	if (rc != 0)
		return rc;
	if (record.qpn == exchange->other[index].qpn)
		return exchange->is_server ? send_record(exchange, &exchange->own[index], err) : 0;
	if (find(exchange, exchange->qp_count, record.qpn) == exchange->qp_count)
		return WEIR_FAIL(err, EPROTO, "it has more QPs than the job, which needs -q %u",
				 exchange->qp_count);
	return WEIR_FAIL(err, EPROTO, "it seems to be %s, and the job needs %s",
			 exchange->verb == WEIR_VERB_SEND ? "ib_write_bw" : "ib_send_bw",
			 weir_perftest_program(exchange->verb));
}

int weir_perftest_confirm(const struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	int rc = exchange->verb == WEIR_VERB_SEND ? repeat(exchange, 0, err) : 0;

	for (uint32_t i = 0; rc == 0 && i < exchange->qp_count; i++)
		rc = repeat(exchange, i, err);
	return rc;
}

int weir_perftest_signal(const struct weir_perftest_exchange *exchange, struct weir_error *err)
{
	return repeat(exchange, 0, err);
}

static uint64_t bits_of(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits;
}

int weir_perftest_report(const struct weir_perftest_exchange *exchange,
			 const struct weir_perftest_report *report, struct weir_error *err)
{
	/* weir measures no peak. perftest too says 0 when it does not. */
	const uint64_t figures[] = {report->message_bytes, report->messages, bits_of(0),
				    bits_of(report->bandwidth),
				    bits_of(report->million_messages_per_s)};
	int rc = 0;

	if (exchange->verb == WEIR_VERB_SEND)
		return 0;
	for (size_t i = 0; rc == 0 && i < WEIR_DIM(figures); i++)
		rc = tell(exchange, figures[i], sizeof(figures[i]), err);
	return rc ?: repeat(exchange, 0, err);
}
