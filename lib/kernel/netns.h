/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A network namespace that has no name. Only a descriptor keeps it, so it goes with the process,
 * however that ends.
 */
#pragma once

#include "base/error.h"

/* It runs inside the namespace. The sockets and devices that it opens stay there. */
typedef int weir_netns_fn(void *context, struct weir_error *err);

/*
 * Makes a namespace, and calls `set_up` with this thread inside it. There, Linux forwards nothing,
 * and takes no address or route from a router advertisement. Returns the namespace's descriptor,
 * or a negative errno.
 */
int weir_netns_create(weir_netns_fn *set_up, void *context, struct weir_error *err);
