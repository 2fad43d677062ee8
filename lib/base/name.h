/* SPDX-License-Identifier: BSD-3-Clause */
/* The names that users give to nodes, ports, classes and jobs. */
#pragma once

/* Room for the longest, and its terminator. */
#define WEIR_NAME_BYTES 64
