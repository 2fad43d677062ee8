/* SPDX-License-Identifier: BSD-3-Clause */
#include "witness_uet.h"

#include <isa-l/crc64.h>

#include "transport/uet/pdc.h"

struct books {
	uint64_t key;
	uint32_t first_psn;
	uint32_t sent; /* so many PSNs have been sent */
	uint32_t whole; /* so many have arrived, without a gap */
	GByteArray *arrived; /* by PSN, from the first */
	uint64_t sent_bytes; /* on the wire */
	uint32_t granted_units; /* the greatest total that has reached the initiator */
};

static GHashTable *all_books;

static void free_books(void *books)
{
	g_byte_array_unref(((struct books *)books)->arrived);
	g_free(books);
}

/* A PDC is known by its tenant, and by its initiator's address and ID. */
static struct books *books_of(const struct weir_host *host, struct weir_ip initiator, uint16_t id)
{
	const uint64_t key =
		crc64_ecma_refl(weir_mix64((uint64_t)host->port.spec->tenant << 16 | id),
				initiator.bytes, sizeof(initiator.bytes));

	all_books =
		all_books ?: g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_books);

	struct books *books = g_hash_table_lookup(all_books, &key);

	if (books == NULL) {
		books = g_new(struct books, 1);
		*books = (struct books){.key = key, .arrived = g_byte_array_new()};
		g_hash_table_insert(all_books, &books->key, books);
	}
	return books;
}

static bool has_arrived(const struct books *books, uint32_t psn)
{
	const uint32_t number = psn - books->first_psn;

	return number < books->arrived->len && books->arrived->data[number] != 0;
}

static void follow_request(struct testimony *testimony, const struct weir_host *host,
			   const uint8_t *ip, const uint8_t *pds, uint32_t frame_bytes)
{
	const uint16_t id = WEIR_GET(pds, pds, source_pdc);
	const struct weir_pdc *pdc = (const struct weir_pdc *)weir_host_flow_end(host, id);
	struct books *books = books_of(host, weir_ip_src(ip), id);

	books->first_psn = books->sent == 0 ? WEIR_GET(pds, pds, psn) : books->first_psn;

	const uint32_t number = WEIR_GET(pds, pds, psn) - books->first_psn;
	const bool is_flagged = (weir_pds_flags(pds) & WEIR_PDS_RETRANSMITTED) != 0;

	testimony->resent_requests += number < books->sent;
	testimony->unruly_requests += number > books->sent ||
				      is_flagged != (number < books->sent) ||
				      number >= books->whole + pdc->slots;
	if (number == books->sent) {
		g_byte_array_append(books->arrived, &(uint8_t){0}, 1);
		books->sent++;
	}
	/* It may begin a request while it has any credit left. */
	testimony->unruly_requests +=
		weir_pdc_has_credits(pdc) &&
		books->sent_bytes >= (uint64_t)pdc->most_credit_bytes +
					     (uint64_t)books->granted_units * WEIR_UET_UNIT_BYTES;
	books->sent_bytes += weir_wire_bytes(frame_bytes);
}

static void follow_ack(struct testimony *testimony, const struct books *books, const uint8_t *pds)
{
	const uint8_t *more = pds + WEIR_PDS_BYTES;
	const uint32_t psn = WEIR_GET(pds, pds, psn);
	const uint32_t base_psn = psn + (uint32_t)(int16_t)WEIR_GET(more, ack_cc, sack_offset);
	const uint64_t bitmap = weir_get64(WEIR_FIELD(more, ack_cc, bitmap));

	testimony->early_acks += psn + 1 - books->first_psn > books->whole;
	for (unsigned int i = 0; i < WEIR_UET_SACK_BITS; i++)
		testimony->early_acks +=
			(bitmap >> i & 1) != 0 && !has_arrived(books, base_psn + i);
}

void witness_uet_sent(struct testimony *testimony, const struct weir_host *host, const uint8_t *ip,
		      const struct weir_headers *headers)
{
	const uint8_t *pds = ip - headers->l3_at + headers->payload_at;

	if (!is_uet(ip, headers))
		return;
	if (weir_pds_is_request(weir_pds_type(pds)))
		follow_request(testimony, host, ip, pds, headers->end_at);
	else if (weir_pds_type(pds) == WEIR_PDS_ACK_CC)
		follow_ack(testimony,
			   books_of(host, weir_ip_dst(ip), WEIR_GET(pds, pds, destination_pdc)),
			   pds);
}

static void arrive(struct testimony *testimony, struct books *books, const uint8_t *pds,
		   uint32_t bytes)
{
	const uint32_t psn = WEIR_GET(pds, pds, psn);

	if (has_arrived(books, psn))
		return;
	books->arrived->data[psn - books->first_psn] = 1;
	while (has_arrived(books, books->first_psn + books->whole))
		books->whole++;
	testimony->arrived_bytes +=
		bytes - weir_pds_bytes(weir_pds_type(pds)) - WEIR_SES_BYTES - WEIR_UET_CRC_BYTES;
}

void witness_uet_arrived(struct testimony *testimony, const struct weir_host *host,
			 const uint8_t *ip, const struct weir_headers *headers)
{
	const uint8_t *pds = ip - headers->l3_at + headers->payload_at,
		      *more = pds + WEIR_PDS_BYTES;

	if (!is_uet(ip, headers))
		return;

	const unsigned int type = weir_pds_type(pds);
	const uint8_t *total = NULL;

	if (weir_pds_is_request(type))
		arrive(testimony, books_of(host, weir_ip_src(ip), WEIR_GET(pds, pds, source_pdc)),
		       pds, headers->payload_bytes);
	else if (type == WEIR_PDS_CONTROL && weir_pds_next_header(pds) == WEIR_PDS_CREDIT)
		total = WEIR_FIELD(pds, pds, payload);
	else if (type == WEIR_PDS_ACK_CC && WEIR_GET(more, ack_cc, cc_type) == WEIR_ACK_CC_CREDIT)
		total = WEIR_FIELD(more, ack_cc, state);
	if (total == NULL)
		return;

	struct books *books = books_of(host, weir_ip_dst(ip), WEIR_GET(pds, pds, destination_pdc));

	books->granted_units = RTE_MAX(books->granted_units, weir_get32(total) >> 8);
}

void witness_uet_forget(void)
{
	g_clear_pointer(&all_books, g_hash_table_unref);
}
