/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * IPsec-mb's own speed: encrypts and decrypts one RoCE frame with AES-256-GCM, over and over, for
 * the given seconds. Prints how many times a second it did either.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <intel-ipsec-mb.h>

/* EtherType, IPv4, UDP, BTH, payload and ICRC; and before them, the addresses and the SecTAG. */
#define SECRET_BYTES (2 + 20 + 8 + 12 + 4096 + 4)
#define CLEAR_BYTES 28
#define ROUNDS 1000

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static _Alignas(64) uint8_t data[SECRET_BYTES];
	static _Alignas(64) struct gcm_key_data key;
	static const uint8_t secret[32], nonce[12], clear[CLEAR_BYTES];
	struct gcm_context_data context;
	uint8_t tag[16];
	IMB_MGR *manager = alloc_mb_mgr(0);

	if (argc != 2 || manager == NULL)
		return 2;
	init_mb_mgr_auto(manager, NULL);
	IMB_AES256_GCM_PRE(manager, secret, &key);

	const double start_s = now_s(), end_s = start_s + strtod(argv[1], NULL);
	double calls = 0;

	for (; now_s() < end_s; calls += 2 * ROUNDS) {
		for (int i = 0; i < ROUNDS; i++) {
			IMB_AES256_GCM_ENC(manager, &key, &context, data, data, sizeof(data), nonce,
					   clear, sizeof(clear), tag, sizeof(tag));
			IMB_AES256_GCM_DEC(manager, &key, &context, data, data, sizeof(data), nonce,
					   clear, sizeof(clear), tag, sizeof(tag));
		}
	}
	printf("%.0f\n", calls / (now_s() - start_s));
	free_mb_mgr(manager);
	return 0;
}
