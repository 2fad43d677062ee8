/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/repeat.h"

enum word {
	PORTS,
	PSN,
	STAMP, /* its low 32 bits; offer_repeat() stops before those would wrap */
};

/*
 * Finds the offsets of the 32-bit words that differ between copies of a frame. A payload too short
 * for a time stamp gets the UDP ports' offset in its place, and no change is made for it.
 */
static void find_words(const struct weir_path *path, const uint8_t *data,
		       uint32_t at[WEIR_ICRC_WORDS])
{
	const uint32_t bth_at = path->l4_at + WEIR_UDP_BYTES;
	const uint32_t payload_at = bth_at + WEIR_BTH_BYTES +
				    weir_opcodes[weir_bth_opcode(data + bth_at)].extension_bytes;
	const uint32_t end_at =
		path->l4_at + WEIR_GET(data + path->l4_at, udp, length) - WEIR_ICRC_BYTES;

	at[PORTS] = path->l4_at;
	at[PSN] = bth_at + WEIR_OFFSET(bth, psn);
	at[STAMP] = end_at - payload_at >= WEIR_STAMP_BYTES ? payload_at + WEIR_STAMP_BYTES / 2
							    : at[PORTS];
}

void weir_repeat_fill(const struct weir_repeat *repeat, struct weir_host *host,
		      const struct weir_path *path, const uint16_t *src_ports)
{
	const struct weir_frame_meta meta = *weir_frame_meta(repeat->model);
	const uint32_t held_bytes = repeat->model->data_len;
	const unsigned int count = repeat->count;
	uint8_t head[WEIR_FRAME_HEAD_BYTES];
	uint32_t at[WEIR_ICRC_WORDS], words[WEIR_ICRC_WORDS];
	uint32_t changes[WEIR_BURST][WEIR_ICRC_WORDS], icrcs[WEIR_BURST];
	struct weir_icrc_model model = {
		.icrc = weir_icrc_get(weir_frame_data(repeat->model) + meta.icrc_at)};

	memcpy(head, weir_frame_data(repeat->model), sizeof(head));
	find_words(path, head, at);
	for (unsigned int w = 0; w < WEIR_ICRC_WORDS; w++) {
		words[w] = weir_get32(head + at[w]);
		model.after_bytes[w] = meta.icrc_at + meta.elided_bytes - at[w] - 4;
	}

	const uint32_t stamp_step = at[STAMP] != at[PORTS] ? repeat->stamp_step_ps : 0;

	for (unsigned int i = 0; i < count; i++) {
		weir_repeat_prefetch(repeat->frames[i], meta.icrc_at);
		changes[i][PORTS] =
			src_ports != NULL ? (src_ports[i] ^ words[PORTS] >> 16) << 16 : 0;
		changes[i][PSN] =
			words[PSN] ^
			weir_bth_psn_word((repeat->ack_requests >> i & 1) != 0, words[PSN] + i + 1);
		changes[i][STAMP] = words[STAMP] ^ (words[STAMP] + (i + 1) * stamp_step);
	}
	host->stamp_ps += (uint64_t)count * stamp_step;
	weir_icrc_patch(&model, changes, icrcs, count);
	for (unsigned int i = 0; i < count; i++) {
		uint8_t *data = weir_repeat_copy(repeat->frames[i], head, &meta, held_bytes);

		weir_put32(data + at[STAMP], words[STAMP] ^ changes[i][STAMP]);
		weir_put32(data + at[PSN], words[PSN] ^ changes[i][PSN]);
		weir_put32(data + at[PORTS], words[PORTS] ^ changes[i][PORTS]);
		weir_icrc_put(data + meta.icrc_at, icrcs[i]);
	}
}
