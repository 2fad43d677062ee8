/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets right what a changed frame would otherwise be turned away for at the door. */
#pragma once

#include "spec/macsec.h"

/* Makes its IP and UDP lengths those of the frame, and its checksums and its ICRC true. */
void fix_up_frame(uint8_t *frame, uint32_t bytes, bool lengths, bool sums);
/* Encrypts a frame that has a SecTAG, and sets its ICV, for a port with a simulation's keys. */
void seal_frame(uint8_t *frame, uint32_t bytes, const struct weir_macsec_spec *spec);
