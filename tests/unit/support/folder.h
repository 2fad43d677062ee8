/* SPDX-License-Identifier: BSD-3-Clause */
/* A fresh working directory for each test, removed after it. */
#pragma once

#include "support/unit.h"

#include "base/error.h"

int folder_enter(void **state);
int folder_leave(void **state);

#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, folder_enter, folder_leave)

void write_text(const char *path, const char *text);
void assert_says(const struct weir_error *err, const char *text);
