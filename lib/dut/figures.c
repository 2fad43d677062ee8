/* SPDX-License-Identifier: BSD-3-Clause */
#include "dut/figures.h"

#include <string.h>

#include "base/assert.h"

#define FIGURE(key, type) \
	{ \
		.name = (key), .kind = WEIR_DUT_##type \
	}
#define INTERNAL(key, type) \
	{ \
		.name = (key), .kind = WEIR_DUT_##type, .is_internal = true \
	}
#define SUMMED_AS(key, sum) \
	{ \
		.name = (key), .kind = WEIR_DUT_COUNTER, .total = (sum) \
	}
#define SUMMED(key) SUMMED_AS(key, key)

static const struct weir_dut_figure of_device[] = {
	FIGURE("watermark_shared_bytes", AMOUNT),
	INTERNAL("boot_time", AMOUNT),
	{0},
};

static const struct weir_dut_figure of_port[] = {
	FIGURE("up", FLAG),
	SUMMED("rx_frames"),
	FIGURE("rx_bytes", COUNTER),
	SUMMED("tx_frames"),
	FIGURE("tx_bytes", COUNTER),
	SUMMED("rx_drops"),
	SUMMED("tx_drops"),
	SUMMED("rx_errors"),
	SUMMED("tx_errors"),
	SUMMED("fcs_errors"),
	SUMMED("link_flaps"),
	FIGURE("link_pause_rx_frames", COUNTER),
	FIGURE("link_pause_tx_frames", COUNTER),
	SUMMED("fec_corrected_blocks"),
	SUMMED("fec_uncorrectable_blocks"),
	SUMMED("trimmed_frames"),
	FIGURE("trimmed_tx_frames", COUNTER),
	FIGURE("trimmed_drops", COUNTER),
	FIGURE("pre_fec_ber", REAL),
	FIGURE("post_fec_ber", REAL),
	FIGURE("temperature_c", REAL),
	FIGURE("voltage_v", REAL),
	INTERNAL("rx_unicast", COUNTER),
	INTERNAL("rx_multicast", COUNTER),
	INTERNAL("rx_broadcast", COUNTER),
	INTERNAL("rx_not_unicast", COUNTER),
	INTERNAL("tx_unicast", COUNTER),
	INTERNAL("tx_multicast", COUNTER),
	INTERNAL("tx_broadcast", COUNTER),
	INTERNAL("tx_not_unicast", COUNTER),
	INTERNAL("last_clear", TEXT),
	INTERNAL("transceiver", TEXT),
	{0},
};

static const struct weir_dut_figure of_queue[] = {
	FIGURE("tx_frames", COUNTER),
	FIGURE("tx_bytes", COUNTER),
	SUMMED_AS("drops", "queue_drops"),
	SUMMED("ecn_marked_frames"),
	FIGURE("trimmed_frames", COUNTER),
	FIGURE("trimmed_tx_frames", COUNTER),
	FIGURE("trimmed_drops", COUNTER),
	FIGURE("watermark_bytes", AMOUNT),
	{0},
};

static const struct weir_dut_figure of_priority[] = {
	SUMMED("pfc_rx_frames"),
	SUMMED("pfc_tx_frames"),
	SUMMED("storms_detected"),
	FIGURE("storms_restored", COUNTER),
	FIGURE("stormed", FLAG),
	FIGURE("watermark_ingress_bytes", AMOUNT),
	FIGURE("watermark_headroom_bytes", AMOUNT),
	{0},
};

static const struct weir_dut_figure of_lane[] = {
	FIGURE("rx_power_dbm", REAL),
	FIGURE("tx_power_dbm", REAL),
	FIGURE("bias_ma", REAL),
	{0},
};

static const struct weir_dut_figure of_bfd_session[] = {
	FIGURE("up", FLAG),
	SUMMED_AS("flaps", "bfd_flaps"),
	INTERNAL("address", TEXT),
	{0},
};

const struct weir_dut_part_type weir_dut_parts[WEIR_DUT_PARTS] = {
	[WEIR_DUT_DEVICE] = {NULL, WEIR_DUT_PARTS, of_device},
	[WEIR_DUT_PORT] = {"ports", WEIR_DUT_DEVICE, of_port},
	[WEIR_DUT_QUEUE] = {"queues", WEIR_DUT_PORT, of_queue},
	[WEIR_DUT_PRIORITY] = {"priorities", WEIR_DUT_PORT, of_priority},
	[WEIR_DUT_LANE] = {"lanes", WEIR_DUT_PORT, of_lane},
	[WEIR_DUT_BFD_SESSION] = {"bfd", WEIR_DUT_DEVICE, of_bfd_session},
};

const struct weir_dut_figure *weir_dut_figure(enum weir_dut_part part, const char *name)
{
	const struct weir_dut_figure *figure = weir_dut_parts[part].figures;

	while (figure->name != NULL && strcmp(figure->name, name) != 0)
		figure++;
	WEIR_ASSERT(figure->name != NULL);
	return figure;
}
