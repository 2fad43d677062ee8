/* SPDX-License-Identifier: BSD-3-Clause */
/* The user's command that makes the NICs send. A thread runs it again whenever it ends. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

/* All zeros is one that was never started. */
struct weir_nic_traffic {
	_Atomic unsigned int successes;
	_Atomic unsigned int failures;

	const char *command;
	pthread_t thread;
	pthread_mutex_t lock; /* of `why` */
	struct weir_error why;
	atomic_bool last; /* do not run it again */
	atomic_bool ended;
	volatile sig_atomic_t stop;
};

int weir_nic_traffic_start(struct weir_nic_traffic *traffic, const char *command,
			   struct weir_error *err);
/* Fails with the reason of the latest failure. */
int weir_nic_traffic_error(struct weir_nic_traffic *traffic, struct weir_error *err);
/* Gives the command a little time to end by itself, and then ends it. */
void weir_nic_traffic_stop(struct weir_nic_traffic *traffic);
