/* SPDX-License-Identifier: BSD-3-Clause */
#include <glib.h>

#include "control/socket.h"
#include "control/state.h"

static int serve(struct weir_control *control, const struct weir_control_options *options,
		 struct weir_error *err)
{
	control->server = weir_server_create(options->loop, weir_api_answer, control);
	if (options->socket_path != NULL) {
		const int fd = weir_socket_listen(&control->socket, options->socket_path, err);

		if (fd < 0)
			return fd;
		weir_server_accept(control->server, fd, true);
	}
	if (options->listen_address != NULL) {
		const int fd = weir_socket_listen_tcp(options->listen_address, control->url, err);

		if (fd < 0)
			return fd;
		weir_server_accept(control->server, fd, false);
	}
	return 0;
}

int weir_control_open(struct weir_control **control, struct weir_spec *spec,
		      const struct weir_control_options *options, struct weir_error *err)
{
	struct weir_control *made = g_new0(struct weir_control, 1);
	int rc = 0;

	*control = made;
	made->spec = spec;
	made->opened_us = g_get_real_time();
	if (options->live)
		rc = weir_settings_init(&made->settings, &options->source, err);
	if (rc == 0 && (options->socket_path != NULL || options->listen_address != NULL))
		rc = serve(made, options, err);
	return rc
		       ?: weir_events_init(&made->events, options->events_path, options->live,
					   options->stop, err);
}

int weir_control_stop(struct weir_control *control, struct weir_error *err)
{
	if (control == NULL)
		return 0;
	control->has_stopped = true;
	weir_server_stop(control->server);
	weir_socket_remove(&control->socket);
	weir_settings_free(&control->settings);
	weir_snapshot_free(&control->now);
	weir_snapshot_free(&control->cleared);
	return weir_events_close(&control->events, err);
}

void weir_control_close(struct weir_control *control, json_t *result)
{
	if (control == NULL)
		return;
	control->result = result;
	if (control->server != NULL)
		weir_server_retry(control->server);
	weir_server_destroy(control->server);
	free(control);
}

const char *weir_control_url(const struct weir_control *control)
{
	return control->url;
}

void weir_control_attach(struct weir_control *control, struct weir_runtime *runtime)
{
	control->runtime = runtime;
	control->live = &runtime->live;
}

void weir_control_logged(struct weir_control *control, const json_t *entry)
{
	weir_events_add(&control->events, control->server, entry);
}
