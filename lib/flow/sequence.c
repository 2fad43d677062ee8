/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/sequence.h"

#include "wire/roce.h"

#define MAX_LENGTH_PSNS (WEIR_PSN_MASK / 2)

/* Returns what the bit was. */
static bool set_unseen(struct weir_sequence *sequence, uint32_t psn, bool unseen)
{
	uint64_t *word = &sequence->unseen[psn % WEIR_SEQUENCE_MEMORY_PSNS / 64];
	uint64_t bit = UINT64_C(1) << psn % 64;
	bool was = (*word & bit) != 0;

	*word = unseen ? *word | bit : *word & ~bit;
	sequence->unseen_count += (int)unseen - (int)was;
	return was;
}

void weir_sequence_start(struct weir_sequence *sequence, uint32_t psn)
{
	*sequence = (struct weir_sequence){.started = true, .next_psn = psn, .last_psn = psn};
}

void weir_sequence_advance(struct weir_sequence *sequence, uint32_t count, bool seen)
{
	if (count >= WEIR_SEQUENCE_MEMORY_PSNS) {
		memset(sequence->unseen, seen ? 0 : 0xff, sizeof(sequence->unseen));
		sequence->unseen_count = seen ? 0 : WEIR_SEQUENCE_MEMORY_PSNS;
	} else if (!seen || sequence->unseen_count > 0) {
		for (uint32_t i = 0; i < count; i++)
			set_unseen(sequence, sequence->next_psn + i, !seen);
	}
	sequence->next_psn = (sequence->next_psn + count) & WEIR_PSN_MASK;
	sequence->length_psns += count;
	if (sequence->length_psns > MAX_LENGTH_PSNS)
		sequence->length_psns = MAX_LENGTH_PSNS;
}

bool weir_sequence_fill(struct weir_sequence *sequence, uint32_t psn)
{
	return weir_psn_diff(psn, sequence->next_psn) >= -WEIR_SEQUENCE_MEMORY_PSNS &&
	       set_unseen(sequence, psn, false);
}
