/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The arithmetic of credit-based flow control. Every `port` here is the receiving end of a link,
 * which offers the credit. docs/reference/credits.md derives the formulas.
 */
#pragma once

#include "spec/lab.h"

/* A sender with credit outstanding tells its total this often, as in Ultra Ethernet. */
#define WEIR_CREDIT_REPAIR_PS (256 * WEIR_US)
/* Differences of the 32-bit counters must stay far from their wrap. */
#define WEIR_CREDIT_MAX_CELLS (UINT32_C(1) << 28)

/* The mask of the priorities that these classes put under credit. */
uint8_t weir_classes_credited(const struct weir_class_spec *classes);
/* The same for a port. One without a link has none. */
uint8_t weir_port_credited(const struct weir_lab *lab, uint32_t port);
/* The same for all of the lab's ports together. */
uint8_t weir_lab_credited(const struct weir_lab *lab);

/* The unit of a port's credit: its switch's cell, or 128 bytes at a host. */
uint32_t weir_credit_cell_bytes(const struct weir_lab *lab, uint32_t port);
/* What its neighbour's longest frame costs. The neighbour sends only while it has that much. */
uint64_t weir_credit_frame_cells(const struct weir_lab *lab, uint32_t port);
/* The credit that it offers in a class; 0 if the class has none there. */
uint64_t weir_credit_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority);
/* How much of that it frees before it sends a report. */
uint64_t weir_credit_report_cells(const struct weir_lab *lab, uint32_t port, uint64_t credit_cells);

/* From a report's start until the first bit of a frame that it allowed has arrived. */
uint64_t weir_credit_round_trip_ps(const struct weir_lab *lab, uint32_t port);
/* The credit that keeps the link full of its longest frames, whatever goes the other way. */
uint64_t weir_credit_needed_cells(const struct weir_lab *lab, uint32_t port);
/* The share of the link's rate that a class's credit allows to frames of one length, one way. */
double weir_credit_share(const struct weir_lab *lab, uint32_t port, unsigned int priority,
			 uint32_t frame_bytes);
/* The same for its neighbour's longest frames, as a rate on the wire. */
uint64_t weir_credit_allowed_bps(const struct weir_lab *lab, uint32_t port, unsigned int priority);

/*
 * What a switch's port gets beyond its buffer, because an impairment or an exact rule may copy,
 * damage or reorder frames. No cable does that, and credits cannot allow for it.
 */
uint64_t weir_credit_slack_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority);
