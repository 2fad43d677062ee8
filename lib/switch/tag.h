/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing a classified frame's VLAN tag. */
#pragma once

#include "switch/state.h"

/*
 * Gives a frame whose tag is `tci`, or negative for none, a tag for `vlan`, or none if that is
 * negative. A new tag gets the frame's priority. False if the frame's egress cannot take it then.
 */
bool weir_retag(const struct weir_switch *sw, struct rte_mbuf *frame, int32_t tci, int32_t vlan);
