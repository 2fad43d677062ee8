/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/macsec/macsec.h"

#include "base/macros.h"
#include "port/protocol.h"

static struct weir_macsec *macsec_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_macsec, shim);
}

static inline void make_nonce(const struct weir_macsec_spec *spec,
			      const struct weir_macsec_keys *keys, bool ours, uint64_t pn,
			      uint8_t *nonce)
{
	if (weir_macsec_is_xpn(spec)) {
		weir_put32(nonce, (ours ? spec->ssci : spec->peer_ssci) ^ weir_get32(keys->salt));
		weir_put64(nonce + 4, pn ^ weir_get64(keys->salt + 4));
	} else {
		weir_put64(nonce, ours ? spec->sci : spec->peer_sci);
		weir_put32(nonce + WEIR_SCI_BYTES, (uint32_t)pn);
	}
}

/* Tells GCM which bytes of a tagged frame to authenticate, and which to encrypt in place. */
static inline void set_gcm_layout(struct weir_gcm_message *message, uint8_t *frame,
				  const struct weir_sectag *tag)
{
	const uint32_t data_at = weir_sectag_data_at(tag->tci);

	message->bytes = (tag->tci & WEIR_TCI_E) != 0 ? tag->data_bytes : 0;
	message->clear = frame;
	message->clear_bytes = data_at + tag->data_bytes - message->bytes;
	message->from = message->to = frame + data_at;
	message->tag = frame + data_at + tag->data_bytes;
}

/* Copies a frame's addresses to a place that may overlap them. */
static inline void move_addresses(uint8_t *to, const uint8_t *from)
{
	const uint64_t first = weir_get64(from);
	const uint32_t rest = weir_get32(from + sizeof(first));

	weir_put64(to, first);
	weir_put32(to + sizeof(first), rest);
}

/* A received frame that has passed the checks which come before GCM. */
struct arrival {
	struct rte_mbuf *frame;
	struct weir_gcm_message *message; /* NULL for a pause in clear */
	uint64_t pn;
	unsigned int an;
};

/* The bottom of the replay window. XPN needs it even without replay protection. */
static inline uint64_t lowest_pn(const struct weir_macsec *macsec, unsigned int an)
{
	const uint64_t expected_pn = macsec->numbers.expected_pn[an];

	return expected_pn -
	       RTE_MIN(expected_pn, RTE_MIN(macsec->spec->replay_window, WEIR_XPN_MAX_WINDOW));
}

/* The very last number is refused too: the window cannot move past it. */
static inline bool is_replayed(const struct weir_macsec *macsec, const struct arrival *arrival)
{
	return unlikely(arrival->pn < lowest_pn(macsec, arrival->an) ||
			arrival->pn == UINT64_MAX) &&
	       macsec->spec->replay_window != WEIR_NO_LIMIT;
}

static inline enum weir_drop check_tag(const struct weir_macsec *macsec,
				       const struct weir_sectag *tag, struct arrival *arrival)
{
	const struct weir_macsec_spec *spec = macsec->spec;

	arrival->an = tag->tci & WEIR_TCI_AN_MASK;
	arrival->pn = tag->pn;
	if (weir_macsec_is_xpn(spec))
		arrival->pn = weir_xpn_recover(tag->pn, lowest_pn(macsec, arrival->an));
	else if (unlikely(tag->pn == 0))
		return WEIR_DROP_macsec_bad_tag;
	if (unlikely((tag->tci & (WEIR_TCI_SC | WEIR_TCI_ES)) != 0 && tag->sci != spec->peer_sci))
		return WEIR_DROP_macsec_unknown_sci;
	if (unlikely(!macsec->keys[arrival->an].present))
		return WEIR_DROP_macsec_no_key;
	return is_replayed(macsec, arrival) ? WEIR_DROP_macsec_replayed : WEIR_NO_DROP;
}

/* Makes the checks that come before decryption, and fills in `message` if the frame needs that. */
static inline enum weir_drop admit(const struct weir_macsec *macsec, struct arrival *arrival,
				   struct weir_gcm_message *message)
{
	struct rte_mbuf *frame = arrival->frame;
	struct weir_sectag tag;

	switch (weir_sectag_read(weir_frame_data(frame), weir_frame_bytes(frame), &tag)) {
	case WEIR_SECTAG_NONE:
		return weir_frame_is_mac_control(frame) &&
				       macsec->spec->pfc != WEIR_MACSEC_PFC_STRICT
			       ? WEIR_NO_DROP
			       : WEIR_DROP_macsec_untagged;
	case WEIR_SECTAG_INVALID:
		return WEIR_DROP_macsec_bad_tag;
	case WEIR_SECTAG_VALID:
		break;
	}

	const enum weir_drop drop = check_tag(macsec, &tag, arrival);

	if (unlikely(drop != WEIR_NO_DROP))
		return drop;
	frame = weir_pool_make_whole(macsec->shim.port->attachment.whole_pool, frame);
	if (unlikely(frame == NULL))
		return WEIR_DROP_no_mbuf;
	set_gcm_layout(message, weir_frame_data(frame), &tag);
	message->key = &macsec->keys[arrival->an].receive;
	make_nonce(macsec->spec, &macsec->keys[arrival->an], false, arrival->pn, message->nonce);
	arrival->frame = frame;
	arrival->message = message;
	return WEIR_NO_DROP;
}

/* After decryption: strips the SecTAG and ICV. The replay window may have moved meanwhile. */
static inline enum weir_drop unprotect(struct weir_macsec *macsec, const struct arrival *arrival)
{
	const struct weir_gcm_message *message = arrival->message;
	struct weir_port_counters *counters = &macsec->shim.port->counters;
	uint64_t *expected_pn = &macsec->numbers.expected_pn[arrival->an];
	struct rte_mbuf *frame = arrival->frame;
	uint8_t *plain = message->to - WEIR_MAC_PAIR_BYTES;
	const uint32_t bytes = (uint32_t)(message->tag - plain);

	if (is_replayed(macsec, arrival))
		return WEIR_DROP_macsec_replayed;
	if (unlikely(!message->is_genuine))
		return WEIR_DROP_macsec_forged;
	*expected_pn = RTE_MAX(*expected_pn, arrival->pn + 1);
	counters->macsec_rx_frames++;
	counters->rx_bytes += frame->pkt_len - bytes;
	move_addresses(plain, message->clear);
	frame->data_off += plain - message->clear;
	weir_frame_set_held(frame, bytes);
	return WEIR_NO_DROP;
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	struct weir_macsec *macsec = macsec_of(shim);
	struct arrival arrivals[WEIR_BURST];
	struct weir_gcm_message messages[WEIR_BURST];
	unsigned int admitted = 0, secured = 0, kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		arrivals[admitted] = (struct arrival){.frame = frames[i]};

		const enum weir_drop drop = admit(macsec, &arrivals[admitted], &messages[secured]);

		if (likely(drop == WEIR_NO_DROP))
			secured += arrivals[admitted++].message != NULL;
		else
			weir_port_drop_rx(shim->port, frames[i], drop);
	}
	weir_gcm_open(messages, secured);
	for (const struct arrival *arrival = arrivals; arrival < arrivals + admitted; arrival++) {
		const enum weir_drop drop = likely(arrival->message != NULL)
						    ? unprotect(macsec, arrival)
						    : WEIR_NO_DROP;

		if (likely(drop == WEIR_NO_DROP))
			frames[kept++] = arrival->frame;
		else
			weir_port_drop_rx(shim->port, arrival->frame, drop);
	}
	weir_shim_pass(shim, frames, kept, now_ps);
}

static void remove_grant(struct weir_macsec_numbers *numbers, unsigned int index)
{
	numbers->grant_count--;
	memmove(numbers->grants + index, numbers->grants + index + 1,
		(numbers->grant_count - index) * sizeof(*numbers->grants));
}

static void change_key(struct weir_macsec *macsec, unsigned int an, uint64_t now_ps)
{
	struct weir_port *port = macsec->shim.port;

	if (port->counters.macsec_tx_frames > 0) {
		port->counters.macsec_rekeys++;
		weir_port_log(port, (struct weir_log_entry){.time_ps = now_ps,
							    .kind = WEIR_LOG_macsec_rekey,
							    .values = {an}});
	}
	macsec->numbers.sending_an = (int)an;
}

/* Takes the next packet number from the first grant, which must exist, and sets sending_an. */
static inline uint64_t take_number(struct weir_macsec *macsec, uint64_t now_ps)
{
	struct weir_macsec_grant *grant = macsec->numbers.grants;
	const uint64_t pn = grant->numbers.next++;

	if (unlikely(grant->an != macsec->numbers.sending_an))
		change_key(macsec, grant->an, now_ps);
	if (unlikely(grant->numbers.next == grant->numbers.end))
		remove_grant(&macsec->numbers, 0);
	return pn;
}

/* Builds the protected frame in `secure`, ready for GCM. `plain` must keep its payload of zeros. */
static inline void protect(struct weir_macsec *macsec, struct rte_mbuf *plain,
			   struct rte_mbuf *secure, struct weir_gcm_message *message,
			   uint64_t now_ps)
{
	const uint64_t pn = take_number(macsec, now_ps);
	const struct weir_macsec_keys *keys = &macsec->keys[macsec->numbers.sending_an];
	const struct weir_sectag tag = {
		.sci = macsec->spec->sci,
		.pn = (uint32_t)pn,
		.data_bytes = weir_frame_bytes(plain) - WEIR_MAC_PAIR_BYTES,
		.tci = (uint8_t)(macsec->tci | macsec->numbers.sending_an),
	};
	const uint32_t data_at = weir_sectag_data_at(tag.tci);
	const uint32_t bytes = data_at + tag.data_bytes + WEIR_ICV_BYTES;

	/* The tag goes in the headroom, which keeps GCM's source and destination aligned. */
	secure->data_off -= data_at;

	uint8_t *data = weir_frame_data(secure);
	const uint8_t *source = weir_frame_whole(plain, data + data_at - WEIR_MAC_PAIR_BYTES);

	set_gcm_layout(message, data, &tag);
	message->key = &keys->send;
	message->from = source + WEIR_MAC_PAIR_BYTES;
	make_nonce(macsec->spec, keys, true, pn, message->nonce);
	if (message->bytes == 0 && message->from != message->to)
		memcpy(message->to, message->from, tag.data_bytes);
	/* For weir_frame_is_link_protocol(). */
	secure->hash.usr = weir_is_link_protocol(source, weir_frame_bytes(plain));
	move_addresses(data, source);
	weir_sectag_write(data, &tag);
	if (unlikely(bytes < WEIR_MIN_FRAME_BYTES))
		memset(data + bytes, 0, WEIR_MIN_FRAME_BYTES - bytes);
	weir_frame_set_held(secure, RTE_MAX(bytes, (uint32_t)WEIR_MIN_FRAME_BYTES));
	weir_frame_meta(secure)->priority = weir_frame_meta(plain)->priority;
}

/* Sets *secure to an mbuf for the protected frame, unless that cannot be sent. */
static inline enum weir_drop prepare(struct weir_macsec *macsec, struct rte_mbuf *plain,
				     struct rte_mbuf **secure, uint64_t now_ps)
{
	struct weir_port *port = macsec->shim.port;

	if (unlikely(macsec->numbers.grant_count == 0)) {
		if (!macsec->is_starved)
			weir_port_log(port,
				      (struct weir_log_entry){.time_ps = now_ps,
							      .kind = WEIR_LOG_macsec_no_number});
		macsec->is_starved = true;
		return WEIR_DROP_macsec_no_number;
	}
	if (unlikely(weir_frame_bytes(plain) < WEIR_ETHER_BYTES))
		return WEIR_DROP_malformed;
	if (unlikely(weir_frame_bytes(plain) > weir_port_max_frame_bytes(port->spec)))
		return WEIR_DROP_egress_mtu;
	*secure = weir_pool_get_whole(port->attachment.whole_pool);
	return likely(*secure != NULL) ? WEIR_NO_DROP : WEIR_DROP_no_mbuf;
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	struct weir_macsec *macsec = macsec_of(shim);
	struct weir_port *port = shim->port;
	const unsigned int count =
		weir_shim_pull(shim, frames, RTE_MIN(max, (unsigned int)WEIR_BURST), now_ps);
	struct weir_gcm_message messages[WEIR_BURST];
	struct rte_mbuf *spent[WEIR_BURST];
	unsigned int sent = 0, secured = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *plain = frames[i], *secure;

		if (unlikely(weir_frame_is_mac_control(plain)) &&
		    macsec->spec->pfc == WEIR_MACSEC_PFC_CLEAR) {
			frames[sent++] = plain;
			continue;
		}

		const enum weir_drop drop = prepare(macsec, plain, &secure, now_ps);
		const uint32_t plain_bytes = weir_frame_bytes(plain);

		if (unlikely(drop != WEIR_NO_DROP)) {
			weir_shim_drop_tx(shim, plain, drop);
			continue;
		}
		protect(macsec, plain, secure, &messages[secured], now_ps);
		spent[secured++] = plain;
		frames[sent++] = secure;
		port->counters.macsec_tx_frames++;
		port->counters.tx_bytes += secure->pkt_len - plain_bytes;
		weir_pacer_charge(&port->pacer,
				  weir_wire_bytes(secure->pkt_len) - weir_wire_bytes(plain_bytes));
	}
	if (secured > 0) {
		weir_gcm_seal(messages, secured);
		weir_pool_put_burst(port->node->pool, spent, secured);
	}
	return sent;
}

static void destroy(struct weir_shim *shim)
{
	macsec_of(shim)->release(macsec_of(shim));
}

void weir_macsec_attach(struct weir_macsec *macsec, struct weir_port *port,
			void (*release)(struct weir_macsec *macsec))
{
	static const struct weir_shim_ops ops = {
		.kind = WEIR_SHIM_MACSEC,
		.rx = rx,
		.tx = tx,
		.destroy = destroy,
	};
	const struct weir_macsec_spec *spec = &port->spec->macsec;

	weir_shim_insert(&macsec->shim, &ops, port);
	macsec->spec = spec;
	macsec->release = release;
	macsec->tci = (spec->encrypt ? WEIR_TCI_E | WEIR_TCI_C : 0) |
		      (spec->send_sci ? WEIR_TCI_SC : 0) | (spec->end_station ? WEIR_TCI_ES : 0);
	macsec->numbers.sending_an = -1;
}

void weir_macsec_set_keys(struct weir_macsec *macsec, unsigned int an,
			  const struct weir_macsec_keys *keys, uint64_t expected_pn)
{
	struct weir_macsec_numbers *numbers = &macsec->numbers;

	for (unsigned int i = numbers->grant_count; i-- > 0;) {
		if (numbers->grants[i].an == an)
			remove_grant(numbers, i);
	}
	if (numbers->sending_an == (int)an)
		numbers->sending_an = -1;
	numbers->expected_pn[an] = expected_pn;
	if (keys != NULL)
		macsec->keys[an] = *keys;
	else
		explicit_bzero(&macsec->keys[an], sizeof(macsec->keys[an]));
	macsec->keys[an].present = keys != NULL;
}

void weir_macsec_grant(struct weir_macsec *macsec, struct weir_macsec_grant grant)
{
	macsec->numbers.grants[macsec->numbers.grant_count++] = grant;
	macsec->is_starved = false;
}
