/* SPDX-License-Identifier: BSD-3-Clause */
/* What follows from a port's MACsec cipher suite. */
#pragma once

#include "spec/lab.h"

/* With a larger replay window, a receiver could not recover the high half of a 64-bit PN. */
#define WEIR_XPN_MAX_WINDOW ((UINT64_C(1) << 30) - 1)

static inline bool weir_macsec_is_xpn(const struct weir_macsec_spec *spec)
{
	return spec->cipher == WEIR_GCM_AES_XPN_128 || spec->cipher == WEIR_GCM_AES_XPN_256;
}

static inline size_t weir_macsec_key_bytes(const struct weir_macsec_spec *spec)
{
	return spec->cipher == WEIR_GCM_AES_256 || spec->cipher == WEIR_GCM_AES_XPN_256 ? 32 : 16;
}

/* The first packet number that a key may not use. */
static inline uint64_t weir_macsec_end_pn(const struct weir_macsec_spec *spec, bool has_successor)
{
	if (has_successor)
		return spec->rekey_after + 1;
	return weir_macsec_is_xpn(spec) ? UINT64_MAX : UINT64_C(1) << 32;
}
