/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab as a drawing, in Graphviz's language. */
#pragma once

#include <stdio.h>

#include "spec/lab.h"

/* The caller checks the stream for write errors. */
void weir_dot_write(const struct weir_lab *lab, FILE *out);
