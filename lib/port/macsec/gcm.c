/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/macsec/gcm.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include <rte_common.h>

#include "base/built.h"
#include "wire/bytes.h"

#if WEIR_HAS_MACSEC

#include <intel-ipsec-mb.h>

static_assert(sizeof(struct gcm_key_data) <= sizeof(((struct weir_gcm_key *)NULL)->schedule),
	      "this IPsec-mb has a larger key schedule");

/* The library's best code for this CPU. These functions keep no state, so threads share them. */
static struct {
	aes_gcm_pre_t expand[2]; /* by is_256 */
	aes_gcm_enc_dec_t encrypt[2];
	aes_gcm_enc_dec_t decrypt[2];

} library;

static void choose_functions(void)
{
	IMB_MGR *manager = alloc_mb_mgr(0);
	IMB_ARCH arch = IMB_ARCH_NONE;

	if (manager == NULL)
		return;
	init_mb_mgr_auto(manager, &arch);
	if (arch != IMB_ARCH_NONE && imb_get_errno(manager) == 0)
		library = (typeof(library)){
			.expand = {manager->gcm128_pre, manager->gcm256_pre},
			.encrypt = {manager->gcm128_enc, manager->gcm256_enc},
			.decrypt = {manager->gcm128_dec, manager->gcm256_dec},

		};
	free_mb_mgr(manager);
}

int weir_gcm_start(struct weir_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_functions);
	if (library.expand[0] == NULL)
		return WEIR_FAIL(
			err, ENOTSUP,
			"IPsec-mb did not start; it needs a CPU with AES-NI and PCLMULQDQ");
	return 0;
}

void weir_gcm_expand(struct weir_gcm_key *key, const uint8_t *secret, size_t bytes)
{
	key->is_256 = bytes == IMB_GCM_256_KEY_LEN;
	library.expand[key->is_256](secret, (struct gcm_key_data *)key->schedule);
}

static inline void run(const aes_gcm_enc_dec_t *functions, const struct weir_gcm_message *message,
		       uint8_t *tag)
{
	struct gcm_context_data context;

	functions[message->key->is_256]((const struct gcm_key_data *)message->key->schedule,
					&context, message->to, message->from, message->bytes,
					message->nonce, message->clear, message->clear_bytes, tag,
					WEIR_GCM_TAG_BYTES);
}

void weir_gcm_seal(const struct weir_gcm_message *messages, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		run(library.encrypt, &messages[i], messages[i].tag);
}

void weir_gcm_open(struct weir_gcm_message *messages, unsigned int count)
{
	for (struct weir_gcm_message *message = messages; message < messages + count; message++) {
		uint8_t right[WEIR_GCM_TAG_BYTES];

		run(library.decrypt, message, right);
		/* A comparison in constant time. */
		message->is_genuine = ((weir_get64(right) ^ weir_get64(message->tag)) |
				       (weir_get64(right + 8) ^ weir_get64(message->tag + 8))) == 0;
	}
}

#else /* weir_gcm_start() fails, so the rest is never called. */

int weir_gcm_start(struct weir_error *err)
{
	return WEIR_FAIL(err, ENOTSUP,
			 "this weir was built without MACsec; install Intel IPsec-mb "
			 "(libipsec-mb-dev), and build it again with -Dmacsec=enabled");
}

void weir_gcm_expand(struct weir_gcm_key *key __rte_unused, const uint8_t *secret __rte_unused,
		     size_t bytes __rte_unused)
{
	abort();
}

void weir_gcm_seal(const struct weir_gcm_message *messages __rte_unused,
		   unsigned int count __rte_unused)
{
	abort();
}

void weir_gcm_open(struct weir_gcm_message *messages __rte_unused, unsigned int count __rte_unused)
{
	abort();
}

#endif
