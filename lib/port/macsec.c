/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/macsec.h"

#include "base/macros.h"

#define ADDRESS_BYTES WEIR_ETHER_TYPE_AT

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

/* What GCM is to do to a tagged frame in place, but for the nonce. */
static inline struct weir_gcm_message message_of(uint8_t *frame, const struct weir_sectag *tag)
{
	const uint32_t data_at = weir_sectag_data_at(tag->tci);
	const uint32_t secret_bytes = (tag->tci & WEIR_TCI_E) != 0 ? tag->data_bytes : 0;

	return (struct weir_gcm_message){
		.clear = frame,
		.clear_bytes = data_at + tag->data_bytes - secret_bytes,
		.from = frame + data_at,
		.to = frame + data_at,
		.bytes = secret_bytes,
	};
}

/* Checks a whole frame with a valid tag, and makes it the one that was protected. */
static inline enum weir_drop unprotect(struct weir_macsec *macsec, struct rte_mbuf *frame,
				       const struct weir_sectag *tag)
{
	const struct weir_macsec_spec *spec = macsec->spec;
	const unsigned int an = tag->tci & WEIR_TCI_AN_MASK;
	const struct weir_macsec_keys *keys = &macsec->keys[an];
	uint64_t *expected_pn = &macsec->numbers.expected_pn[an];
	const bool checks_replay = spec->replay_window != WEIR_NO_LIMIT;
	const uint64_t lowest_pn =
		*expected_pn -
		RTE_MIN(*expected_pn, checks_replay ? spec->replay_window : WEIR_XPN_MAX_WINDOW);
	const uint64_t pn =
		weir_macsec_is_xpn(spec) ? weir_xpn_recover(tag->pn, lowest_pn) : tag->pn;

	if (unlikely(tag->pn == 0 && !weir_macsec_is_xpn(spec)))
		return WEIR_DROP_macsec_bad_tag;
	if (unlikely((tag->tci & (WEIR_TCI_SC | WEIR_TCI_ES)) != 0 && tag->sci != spec->peer_sci))
		return WEIR_DROP_macsec_unknown_sci;
	if (unlikely(!keys->present))
		return WEIR_DROP_macsec_no_key;
	/* Nothing could be expected after the very last number, so it could be replayed for ever.
	 */
	if (unlikely(checks_replay && (pn < lowest_pn || pn == UINT64_MAX)))
		return WEIR_DROP_macsec_replayed;

	uint8_t *data = weir_frame_data(frame);
	const uint32_t data_at = weir_sectag_data_at(tag->tci);
	struct weir_gcm_message message = message_of(data, tag);

	make_nonce(spec, keys, false, pn, message.nonce);
	if (unlikely(!weir_gcm_open(&keys->receive, &message, data + data_at + tag->data_bytes)))
		return WEIR_DROP_macsec_forged;
	*expected_pn = RTE_MAX(*expected_pn, pn + 1);

	struct weir_port_counters *counters = &macsec->shim.port->counters;

	counters->macsec_rx_frames++;
	counters->rx_bytes += frame->pkt_len - ADDRESS_BYTES - tag->data_bytes;
	memmove(data + data_at - ADDRESS_BYTES, data, ADDRESS_BYTES);
	frame->data_off += data_at - ADDRESS_BYTES;
	weir_frame_set_held(frame, ADDRESS_BYTES + tag->data_bytes);
	return WEIR_NO_DROP;
}

static inline enum weir_drop receive(struct weir_macsec *macsec, struct rte_mbuf **frame)
{
	struct weir_sectag tag;

	switch (weir_sectag_read(weir_frame_data(*frame), weir_frame_bytes(*frame), &tag)) {
	case WEIR_SECTAG_NONE:
		return weir_frame_is_mac_control(*frame) &&
				       macsec->spec->pfc != WEIR_MACSEC_PFC_STRICT
			       ? WEIR_NO_DROP
			       : WEIR_DROP_macsec_untagged;
	case WEIR_SECTAG_INVALID:
		return WEIR_DROP_macsec_bad_tag;
	case WEIR_SECTAG_VALID:
		break;
	}

	struct rte_mbuf *whole =
		weir_pool_make_whole(macsec->shim.port->attachment.whole_pool, *frame);

	if (unlikely(whole == NULL))
		return WEIR_DROP_no_mbuf;
	*frame = whole;
	return unprotect(macsec, whole, &tag);
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const enum weir_drop drop = receive(macsec_of(shim), &frame);

		if (likely(drop == WEIR_NO_DROP))
			frames[kept++] = frame;
		else
			weir_port_refuse(shim->port, frame, drop);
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

/* There must be a grant. Its association number becomes sending_an. */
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

/* Only reads `plain`: a host counts on getting its mbuf back with the payload still zeros. */
static inline void protect(struct weir_macsec *macsec, struct rte_mbuf *plain,
			   struct rte_mbuf *secure, uint64_t now_ps)
{
	const uint64_t pn = take_number(macsec, now_ps);
	const struct weir_macsec_keys *keys = &macsec->keys[macsec->numbers.sending_an];
	const struct weir_sectag tag = {
		.sci = macsec->spec->sci,
		.pn = (uint32_t)pn,
		.data_bytes = weir_frame_bytes(plain) - ADDRESS_BYTES,
		.tci = (uint8_t)(macsec->tci | macsec->numbers.sending_an),
	};
	const uint32_t data_at = weir_sectag_data_at(tag.tci);
	const uint32_t bytes = data_at + tag.data_bytes + WEIR_ICV_BYTES;

	/* The tag goes in the headroom, which leaves the secure data aligned for GCM at both ends.
	 */
	secure->data_off -= data_at;

	uint8_t *data = weir_frame_data(secure);
	struct weir_gcm_message message = message_of(data, &tag);
	const uint8_t *source = weir_frame_whole(plain, message.to - ADDRESS_BYTES);

	message.from = source + ADDRESS_BYTES;
	if (message.bytes == 0 && message.from != message.to)
		memcpy(message.to, message.from, tag.data_bytes);
	secure->hash.usr = weir_get16(message.from);
	memmove(data, source, ADDRESS_BYTES);
	weir_sectag_write(data, &tag);
	make_nonce(macsec->spec, keys, true, pn, message.nonce);
	weir_gcm_seal(&keys->send, &message, message.to + tag.data_bytes);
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
	const unsigned int count = weir_shim_pull(shim, frames, max, now_ps);
	unsigned int sent = 0;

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
			weir_shim_withhold(shim, plain, drop);
			continue;
		}
		protect(macsec, plain, secure, now_ps);
		weir_pool_put(port->node->pool, plain);
		frames[sent++] = secure;
		port->counters.macsec_tx_frames++;
		port->counters.tx_bytes += secure->pkt_len - plain_bytes;
		weir_pacer_charge(&port->pacer,
				  weir_wire_bytes(secure->pkt_len) - weir_wire_bytes(plain_bytes));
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
