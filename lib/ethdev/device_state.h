/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files that set a device up share. */
#pragma once

#include <net/if.h>

#include <rte_ethdev.h>

#include "ethdev/driver.h"
#include "ethdev/kernel_link.h"
#include "ethdev/nic_family.h"

/* A NIC's settings as we found them. Only those that we have changed are put back. */
struct weir_nic_settings {
	bool restores_pauses;
	bool restores_pfc;
	bool restores_speed;
	bool restores_fec;
	bool made_promiscuous;
	struct rte_eth_fc_conf pauses;
	uint8_t pfc_priorities; /* those that the kernel had PFC on for */
	uint8_t made_pfc; /* those that we turned it on for, through ethdev */
	uint32_t fec;
	int kernel_mtu; /* 0 if it has no kernel interface whose MTU we change */
	union weir_link_modes modes; /* of its kernel interface */
};

/* A NIC's extended statistics, as last read. */
struct weir_xstats {
	struct rte_eth_xstat_name *names;
	struct rte_eth_xstat *values;
	unsigned int count;
};

struct weir_device_state {
	struct weir_device_plan plan;
	const struct weir_driver *driver;
	const struct weir_nic_family *family;
	void *driver_state;
	char interface[IF_NAMESIZE]; /* the kernel's, or "" */
	bool probed; /* we created the device, so we must remove it */
	bool claimed;
	bool started;
	int kernel_pfc; /* the priorities that we asked the kernel to turn PFC on for, or -1 */
	struct weir_xstats xstats;
	struct weir_device_losses losses;
	struct weir_device_losses last_counts; /* the device's own, as last read */
	uint64_t errors_with_link; /* its count of send errors when its link was last seen up */
	uint64_t errors_without_link; /* those among `losses` that a lost link explains */
	struct weir_nic_settings found; /* last, since it ends in a flexible array */
};

/* Sets the error for a call to DPDK that returned `ret`. */
static inline int weir_device_failed(const struct weir_device *device, const char *step, int ret,
				     struct weir_error *err)
{
	const char *advice = device->state->driver->advice;

	return WEIR_FAIL(err, ret < -1 ? -ret : EIO, "DPDK could not %s it; %s", step,
			 advice != NULL ? advice : "DPDK's own message is above");
}

/* device_queues.c */
void weir_device_plan_queues(struct weir_device_plan *plan,
			     const struct weir_device_options *options);
/* Configures the device and its queues, and sets device->queues. */
int weir_device_configure(struct weir_device *device, const struct weir_device_options *options,
			  struct weir_error *err);

/* device_pfc.c */
/* Before it is configured: fails unless the NIC allows hardware PFC. */
int weir_device_check_pfc(const struct weir_device *device,
			  const struct weir_device_options *options, struct weir_error *err);
/* Once it has started: turns the NIC's own PFC on or off, as the port's `pfc` says. */
int weir_device_set_flow_control(struct weir_device *device,
				 const struct weir_device_options *options, struct weir_error *err);
int weir_device_restore_flow_control(const struct weir_device *device);
/* Fails if the NIC's firmware has changed the PFC setting that we gave it through the kernel. */
int weir_device_check_pfc_kept(const struct weir_device *device, struct weir_error *err);

/* device_link.c. Each takes NULL for the port. */
/* Before it is configured: sets ethdev's `link_speeds`, unless the kernel sets the speed. */
int weir_device_choose_speeds(const struct weir_device *device, const struct weir_port_spec *port,
			      uint32_t *link_speeds, struct weir_error *err);
/* Once it has started: gives the link the port's speed, autonegotiation and FEC. */
int weir_device_set_up_link(const struct weir_device *device, const struct weir_port_spec *port,
			    struct weir_error *err);
int weir_device_check_speed(const struct weir_device *device, const struct weir_port_spec *port,
			    struct weir_error *err);
int weir_device_restore_link(const struct weir_device *device);
/* Once it has stopped: undoes weir_device_choose_speeds(), which takes a new configuration. */
void weir_device_restore_speeds(const struct weir_device *device);

/* device_restore.c. Hold the lock to change a NIC's settings, and to call the other two. */
void weir_devices_lock(void);
void weir_devices_unlock(void);
/* Before anything is changed. The device must not move until it is restored. */
void weir_device_remember(struct weir_device *device);
/* Puts back all that `found` has. Returns the first error of a driver's, or 0. */
int weir_device_restore(struct weir_device *device);
