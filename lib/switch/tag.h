/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing a classified frame's VLAN tag. */
#pragma once

#include "switch/state.h"

/*
 * Adds, changes or removes a tag, so that the frame is in `vlan`. A negative `tci` or `vlan` means
 * untagged. A new tag gets the frame's priority. Returns false if there is no room for the tag.
 */
bool weir_retag(const struct weir_switch *sw, struct rte_mbuf *frame, int32_t tci, int32_t vlan);
