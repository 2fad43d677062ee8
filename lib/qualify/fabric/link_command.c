/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/fabric/link_command.h"

#include <unistd.h>

#include "base/wall_clock.h"
#include "os/shell.h"

struct order {
	const struct weir_tester_setup *tester;
	uint32_t port;
	double lead_s;
	double done_s;
	int rc;
	struct weir_error err;
};

static void add_variable(GString *text, const char *name, const char *value)
{
	g_autofree char *quoted = g_shell_quote(value);

	g_string_append_printf(text, "export %s=%s\n", name, quoted);
}

/* It is not stopped by a signal, since the link must come up again all the same. */
static int run_command(const struct order *order, const char *state, struct weir_error *err)
{
	const struct weir_lab *lab = order->tester->lab;
	const struct weir_port_spec *port = &lab->ports[order->port],
				    *peer = &lab->ports[port->peer];
	g_autoptr(GString) text = g_string_new(NULL);

	add_variable(text, "WEIR_LINK", state);
	add_variable(text, "WEIR_SWITCH", lab->nodes[port->node].name);
	add_variable(text, "WEIR_PORT", port->name);
	add_variable(text, "WEIR_PEER_SWITCH", lab->nodes[peer->node].name);
	add_variable(text, "WEIR_PEER_PORT", peer->name);
	g_string_append(text, order->tester->link_command);
	if (weir_shell_run(
		    &(struct weir_shell_command){.text = text->str,
						 .output_fd = STDERR_FILENO,
						 .timeout_s =
							 order->tester->link_command_timeout_s},
		    err) == 0)
		return 0;
	weir_error_prefix(err, "--link-command, to set %s %s",
			  order->tester->fabric->port_names[order->port], state);
	return -EIO;
}

static void *take_down(void *context)
{
	struct order *order = context;

	g_usleep((gulong)(order->lead_s * G_USEC_PER_SEC));
	order->rc = run_command(order, "down", &order->err);
	order->done_s = weir_wall_s();
	return NULL;
}

int weir_link_command_run_trial(struct weir_fabric_trial *t, uint32_t port, double lead_s,
				double *done_s)
{
	struct order order = {.tester = &t->ports, .port = port, .lead_s = lead_s};
	const double start_s = weir_wall_s();
	GThread *thread = g_thread_new("weir-link", take_down, &order);
	const int rc = weir_trial_try(&t->ports, &t->trial, t->c.err);

	g_thread_join(thread);
	*done_s = order.done_s - start_s;

	const int up_rc = run_command(&order, "up", t->c.err);

	if (order.rc != 0)
		weir_error_set(t->c.err, "%s%s", order.err.text,
			       up_rc != 0 ? "; setting it up again failed too" : "");
	return order.rc ?: up_rc ?: rc;
}
