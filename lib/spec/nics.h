/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `nics_under_test`: what the NICs at the two ends of its wire should do. */
#pragma once

#include <stdint.h>

/* "any": the time is measured, but no value of it fails a test. */
#define WEIR_ANY_TIME UINT64_MAX

enum weir_nic_recovery {
	WEIR_RECOVERY_ANY,
	WEIR_RECOVERY_GO_BACK_N,
	WEIR_RECOVERY_SELECTIVE,
};

enum weir_nic_congestion {
	WEIR_NIC_NO_CONGESTION,
	WEIR_NIC_DCQCN,
};

struct weir_nics_spec {
	enum weir_nic_recovery recovery;
	uint64_t timeout_ps; /* or WEIR_ANY_TIME */
	uint32_t retries;
	enum weir_nic_congestion congestion;
	uint64_t cnp_interval_ps; /* or WEIR_ANY_TIME */
	uint64_t patience_ps; /* for traffic to come, and for a NIC to recover */
};
