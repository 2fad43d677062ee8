/* SPDX-License-Identifier: BSD-3-Clause */
/* A whole run in virtual time. */
#pragma once

#include "engine/options.h"

weir_runner weir_run_virtual;
