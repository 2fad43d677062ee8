/* SPDX-License-Identifier: BSD-3-Clause */
/* A whole live run. */
#pragma once

#include "engine/options.h"

weir_runner weir_run_live;
