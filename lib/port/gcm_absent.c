/* SPDX-License-Identifier: BSD-3-Clause */
/* In place of gcm.c, in a build without IPsec-mb. Nothing gets past weir_gcm_start(). */
#include <stdlib.h>

#include <rte_common.h>

#include "port/gcm.h"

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

void weir_sha256(const void *data __rte_unused, size_t bytes __rte_unused,
		 uint8_t digest[WEIR_SHA256_BYTES] __rte_unused)
{
	abort();
}
