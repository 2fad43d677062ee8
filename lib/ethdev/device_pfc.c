/* SPDX-License-Identifier: BSD-3-Clause */
/* A NIC's flow control: off if pauses are weir's to handle, and PFC if they are the NIC's. */
#include <string.h>

#include "base/macros.h"
#include "ethdev/device_state.h"
#include "ethdev/kernel_dcb.h"
#include "wire/pfc.h"

int weir_device_check_pfc(const struct weir_device *device,
			  const struct weir_device_options *options, struct weir_error *err)
{
	const struct weir_port_spec *port = options->port;
	struct rte_eth_dcb_info dcb;

	if (port == NULL || port->pfc != WEIR_PFC_HARDWARE)
		return 0;
	if (!device->state->family->kernel_dcb &&
	    rte_eth_dev_get_dcb_info(device->id, &dcb) == -ENOTSUP)
		return WEIR_FAIL(
			err, ENOTSUP,
			"pfc = \"hardware\" needs a NIC whose driver has DCB, and %s in this "
			"DPDK has none; set pfc = \"software\", and see what weir probe says",
			device->driver_name);
	return 0;
}

static int set_link_pauses(const struct weir_device *device, struct rte_eth_fc_conf conf,
			   bool found_autoneg)
{
	int ret = rte_eth_dev_flow_ctrl_set(device->id, &conf);

	if (ret != 0 && conf.mac_ctrl_frame_fwd != 0) {
		conf.mac_ctrl_frame_fwd = 0;
		ret = rte_eth_dev_flow_ctrl_set(device->id, &conf);
	}
	/* Some drivers accept no autoneg but the one that they report. */
	if (ret != 0 && found_autoneg) {
		conf.autoneg = 1;
		ret = rte_eth_dev_flow_ctrl_set(device->id, &conf);
	}
	return ret;
}

/* Turns off 802.3x pause, and autonegotiation, which would override that. */
static int stop_link_pauses(const struct weir_device *device, bool passes_control_frames,
			    struct weir_error *err)
{
	struct weir_device_state *state = device->state;
	struct rte_eth_fc_conf *found = &state->found.pauses;
	int ret = rte_eth_dev_flow_ctrl_get(device->id, found);

	if (ret != 0)
		return ret == -ENOTSUP || !device->is_nic
			       ? 0
			       : weir_device_failed(device, "read the link pauses of", ret, err);

	const bool were_on = found->mode != RTE_ETH_FC_NONE;
	struct rte_eth_fc_conf conf = *found;

	conf.mode = RTE_ETH_FC_NONE;
	conf.autoneg = 0;
	conf.mac_ctrl_frame_fwd = passes_control_frames && !state->family->keeps_control_frames;
	/* On some NICs any request restarts the link, even one that changes nothing. */
	if (!were_on && found->autoneg == 0 && found->mac_ctrl_frame_fwd == conf.mac_ctrl_frame_fwd)
		return 0;
	ret = set_link_pauses(device, conf, found->autoneg != 0);
	state->found.restores_pauses = ret == 0;
	if (state->family->reports_agreed_pauses && found->autoneg != 0 && !were_on)
		found->mode = RTE_ETH_FC_FULL;
	if (ret == 0 || !were_on)
		return 0;
	return WEIR_FAIL(err, abs(ret),
			 "its link pauses are on, and %s would not turn them off: %s; run weir as "
			 "root, or on the port's own interface: sudo ethtool -A %s autoneg off rx "
			 "off tx off",
			 device->driver_name, strerror(abs(ret)),
			 state->interface[0] != '\0' ? state->interface : "NAME");
}

/* Sets one priority's PFC through DPDK, with the driver's watermarks, whose unit differs by NIC. */
static int set_by_ethdev(const struct weir_device *device, unsigned int priority, bool on)
{
	struct rte_eth_pfc_conf conf = {.fc = device->state->found.pauses,
					.priority = (uint8_t)priority};

	conf.fc.mode = on ? RTE_ETH_FC_FULL : RTE_ETH_FC_NONE;
	conf.fc.pause_time = WEIR_PFC_MAX_QUANTA;
	conf.fc.send_xon = 1;
	conf.fc.autoneg = 0;
	conf.fc.mac_ctrl_frame_fwd = 0;
	return rte_eth_dev_priority_flow_ctrl_set(device->id, &conf);
}

static int give_to_ethdev(const struct weir_device *device, uint8_t priorities,
			  struct weir_error *err)
{
	WEIR_FOR_EACH_BIT(p, priorities) {
		const int ret = set_by_ethdev(device, p, true);

		if (ret != 0)
			return WEIR_FAIL(err, EIO, "%s would not turn PFC on for priority %u: %s",
					 device->driver_name, p, strerror(abs(ret)));
		device->state->found.made_pfc |= 1U << p;
	}
	return 0;
}

/* Sets PFC through the kernel, and reads it back: firmware that runs DCBX may override it. */
static int set_by_kernel(struct weir_device_state *state, uint8_t priorities,
			 struct weir_kernel_dcb *dcb)
{
	int ret = weir_kernel_dcb_get(state->interface, dcb);

	if (ret != 0 || dcb->pfc.pfc_en == priorities)
		return ret;
	/* The driver can fail after it has changed the NIC. */
	state->found.restores_pfc = true;
	state->found.pfc_priorities = dcb->pfc.pfc_en;
	dcb->pfc.pfc_en = priorities;
	ret = weir_kernel_dcb_set_pfc(state->interface, &dcb->pfc)
		      ?: weir_kernel_dcb_get(state->interface, dcb);
	return ret != 0 || dcb->pfc.pfc_en == priorities ? ret : -EBUSY;
}

static int blame_firmware(const char *interface, struct weir_error *err)
{
	return WEIR_FAIL(err, EBUSY,
			 "%s keeps a PFC setting other than the lab's; take DCBX from its firmware "
			 "with: sudo dcb dcbx set dev %s host ieee",
			 interface, interface);
}

/* Checks the NIC's DSCP map, which sets a frame's priority whichever queue it is sent on. */
static int check_dscps(const char *interface, const struct weir_device_options *options,
		       const struct weir_kernel_dcb *dcb, struct weir_error *err)
{
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++) {
		const unsigned int p = options->lab->dscp_priority[dscp];

		if ((weir_device_lossless(options) >> p & 1) != 0 &&
		    dcb->dscp_priorities[dscp] != 1U << p)
			return WEIR_FAIL(err, EINVAL,
					 "the NIC does not give DSCP %u priority %u; run: sudo dcb "
					 "app replace dev %s dscp-prio %u:%u",
					 dscp, p, interface, dscp, p);
	}
	return 0;
}

static int give_to_kernel(const struct weir_device *device,
			  const struct weir_device_options *options, bool hardware,
			  struct weir_error *err)
{
	struct weir_device_state *state = device->state;
	const uint8_t priorities = hardware ? weir_device_lossless(options) : 0;
	struct weir_kernel_dcb dcb;
	const int ret = set_by_kernel(state, priorities, &dcb);

	/* An interface without DCB, such as a virtual function's, has no PFC to turn off. */
	if (ret == -EOPNOTSUPP && !hardware && !state->found.restores_pfc)
		return 0;
	if (ret == -EBUSY)
		return blame_firmware(state->interface, err);
	if (ret != 0)
		return WEIR_FAIL(err, -ret, "cannot turn PFC %s for %s through the kernel: %s",
				 hardware ? "on" : "off", state->interface, strerror(-ret));
	state->kernel_pfc = priorities;
	return hardware && options->port->trust == WEIR_TRUST_DSCP
		       ? check_dscps(state->interface, options, &dcb, err)
		       : 0;
}

int weir_device_check_pfc_kept(const struct weir_device *device, struct weir_error *err)
{
	const struct weir_device_state *state = device->state;
	struct weir_kernel_dcb dcb;

	if (state->kernel_pfc >= 0 && weir_kernel_dcb_get(state->interface, &dcb) == 0 &&
	    dcb.pfc.pfc_en != state->kernel_pfc)
		return blame_firmware(state->interface, err);
	return 0;
}

int weir_device_set_flow_control(struct weir_device *device,
				 const struct weir_device_options *options, struct weir_error *err)
{
	const struct weir_nic_family *family = device->state->family;
	const bool hardware = device->queues.tx_groups > 1;
	const int ret =
		hardware && family->dcb_sets_pfc ? 0 : stop_link_pauses(device, !hardware, err);
	struct weir_pause_counts counts;

	if (ret != 0)
		return ret;
	device->counts_pauses = weir_device_pauses(device, &counts);
	if (family->kernel_dcb)
		return give_to_kernel(device, options, hardware, err);
	if (!hardware)
		return 0;
	if (!device->counts_pauses)
		return WEIR_FAIL(err, ENOTSUP,
				 "pfc = \"hardware\" needs the NIC's pause counts, and weir does "
				 "not know which statistics of %s those are",
				 device->driver_name);
	return family->dcb_sets_pfc ? 0
				    : give_to_ethdev(device, weir_device_lossless(options), err);
}

static int restore_pfc(const struct weir_device *device)
{
	const struct weir_device_state *state = device->state;
	struct weir_kernel_dcb dcb;
	int ret = 0;

	WEIR_FOR_EACH_BIT(p, state->found.made_pfc)
		ret = set_by_ethdev(device, p, false) ?: ret;
	if (!state->found.restores_pfc || (ret = weir_kernel_dcb_get(state->interface, &dcb)) != 0)
		return ret;
	dcb.pfc.pfc_en = state->found.pfc_priorities;
	return weir_kernel_dcb_set_pfc(state->interface, &dcb.pfc);
}

int weir_device_restore_flow_control(const struct weir_device *device)
{
	struct weir_nic_settings *found = &device->state->found;
	const int pfc = restore_pfc(device);
	const int pauses =
		found->restores_pauses ? rte_eth_dev_flow_ctrl_set(device->id, &found->pauses) : 0;

	return pfc ?: pauses;
}
