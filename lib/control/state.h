/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the control layer share. */
#pragma once

#include "control/control.h"
#include "control/events.h"
#include "control/settings.h"
#include "control/socket.h"
#include "report/html/explorer.h"
#include "runtime/runtime.h"
#include "stats/snapshot.h"

struct weir_control {
	struct weir_spec *spec;
	struct weir_runtime *runtime; /* from weir_control_attach() on */
	struct weir_live *live; /* the runtime's */
	struct weir_server *server; /* or NULL */
	struct weir_socket_file socket;
	char url[WEIR_URL_BYTES];
	struct weir_settings settings;
	struct weir_events events;
	struct weir_snapshot now; /* of the last weir_control_read() */
	struct weir_snapshot cleared; /* what `weir ctl` counts from; all zeros before any clear */
	int64_t opened_us; /* by the system's clock. The live page tells runs apart by it */
	bool has_stopped; /* the runtime is gone */
	json_t *result; /* only within weir_control_close(); or NULL */
};

/* status.c. Takes the snapshot `now`, of the jobs and of the ports from `first` to before `end`. */
void weir_control_read(struct weir_control *control, uint32_t first, uint32_t end);

/* api.c. The context is the control. */
weir_http_handler weir_api_answer;

/* metrics.c and page.c */
void weir_metrics_write(struct weir_control *control, FILE *out);
void weir_page_answer(struct weir_control *control, const struct weir_http_request *request,
		      struct weir_http_answer *answer);

/* recent.c. The recent past, up to the present at time 0. Give it to weir_run_plots_free(). */
struct weir_run_plots weir_recent_plots(struct weir_control *control);
