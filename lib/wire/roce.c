/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/roce.h"

#define REQUEST (WEIR_OPF_REQUEST | WEIR_OPF_DATA)
#define RESPONSE (WEIR_OPF_RESPONSE | WEIR_OPF_DATA)
#define FIRST WEIR_OPF_FIRST
#define LAST WEIR_OPF_LAST
#define ONLY (FIRST | LAST)
#define RETH WEIR_OPF_RETH
#define AETH WEIR_OPF_AETH
#define IMM WEIR_OPF_IMMEDIATE

#define DETH_BYTES 8
#define IETH_BYTES 4
#define ATOMIC_ETH_BYTES 28
#define ATOMIC_ACK_BYTES 8

/* `other_bytes` counts the extension headers that have no flag. */
#define INFO(flags, other_bytes) \
	{ \
		(flags), (other_bytes) + ((flags)&RETH ? WEIR_RETH_BYTES : 0) + \
				 ((flags)&AETH ? WEIR_AETH_BYTES : 0) + \
				 ((flags)&IMM ? WEIR_IMMEDIATE_BYTES : 0) \
	}

#define RC_AND_UC(opcode, flags) \
	[opcode] = INFO(flags, 0), [WEIR_TRANSPORT_UC | (opcode)] = INFO(flags, 0)

const struct weir_opcode_info weir_opcodes[256] = {
	RC_AND_UC(WEIR_OP_SEND_FIRST, REQUEST | FIRST),
	RC_AND_UC(WEIR_OP_SEND_MIDDLE, REQUEST),
	RC_AND_UC(WEIR_OP_SEND_LAST, REQUEST | LAST),
	RC_AND_UC(WEIR_OP_SEND_LAST_IMM, REQUEST | LAST | IMM),
	RC_AND_UC(WEIR_OP_SEND_ONLY, REQUEST | ONLY),
	RC_AND_UC(WEIR_OP_SEND_ONLY_IMM, REQUEST | ONLY | IMM),
	RC_AND_UC(WEIR_OP_WRITE_FIRST, REQUEST | FIRST | RETH),
	RC_AND_UC(WEIR_OP_WRITE_MIDDLE, REQUEST),
	RC_AND_UC(WEIR_OP_WRITE_LAST, REQUEST | LAST),
	RC_AND_UC(WEIR_OP_WRITE_LAST_IMM, REQUEST | LAST | IMM),
	RC_AND_UC(WEIR_OP_WRITE_ONLY, REQUEST | ONLY | RETH),
	RC_AND_UC(WEIR_OP_WRITE_ONLY_IMM, REQUEST | ONLY | RETH | IMM),
	[WEIR_OP_READ_REQUEST] = INFO(WEIR_OPF_REQUEST | ONLY | RETH, 0),
	[WEIR_OP_READ_FIRST] = INFO(RESPONSE | FIRST | AETH, 0),
	[WEIR_OP_READ_MIDDLE] = INFO(RESPONSE, 0),
	[WEIR_OP_READ_LAST] = INFO(RESPONSE | LAST | AETH, 0),
	[WEIR_OP_READ_ONLY] = INFO(RESPONSE | ONLY | AETH, 0),
	[WEIR_OP_ACK] = INFO(WEIR_OPF_RESPONSE | AETH, 0),
	/* Only for reading captures: atomic ACK, two atomics, and two SENDs with invalidate. */
	[0x12] = INFO(WEIR_OPF_RESPONSE | AETH, ATOMIC_ACK_BYTES),
	[0x13] = INFO(WEIR_OPF_REQUEST | ONLY, ATOMIC_ETH_BYTES),
	[0x14] = INFO(WEIR_OPF_REQUEST | ONLY, ATOMIC_ETH_BYTES),
	[0x16] = INFO(REQUEST | LAST, IETH_BYTES),
	[0x17] = INFO(REQUEST | ONLY, IETH_BYTES),
	[WEIR_TRANSPORT_UD | WEIR_OP_SEND_ONLY] = INFO(REQUEST | ONLY, DETH_BYTES),
	[WEIR_TRANSPORT_UD | WEIR_OP_SEND_ONLY_IMM] = INFO(REQUEST | ONLY | IMM, DETH_BYTES),
	[WEIR_OP_CNP] = INFO(0, WEIR_CNP_RESERVED_BYTES),
};

uint16_t weir_roce_source_port(uint32_t local_qpn, uint32_t remote_qpn)
{
	uint64_t label = (uint64_t)local_qpn * remote_qpn;

	label ^= label >> 20;
	label ^= label >> 40;
	label &= 0xfffff;
	return (uint16_t)(0xc000 | ((label & 0x3fff) ^ (label >> 14)));
}
