/* SPDX-License-Identifier: BSD-3-Clause */
/* cmocka, with the headers that it expects before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* For the parameter that cmocka passes to every test. */
#define UNUSED __attribute__((unused))
