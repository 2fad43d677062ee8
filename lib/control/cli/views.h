/* SPDX-License-Identifier: BSD-3-Clause */
/* What `weir ctl show` offers. The words and the titles are SONiC's, where it has them. */
#pragma once

#include "control/cli/writers.h"

/* Ends with one whose words are NULL. */
extern const struct weir_view weir_views[];

/* Removes from the answer the rows that the view does not show. */
void weir_view_filter(const struct weir_view *view, json_t *answer);
void weir_view_write(const struct weir_view *view, json_t *answer, FILE *out);
