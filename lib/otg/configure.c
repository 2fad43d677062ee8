/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that set, show and change the config. One that is refused changes nothing. */
#include "otg/state.h"

static int check_flows(const struct weir_otg *otg, const struct weir_otg_config *config,
		       unsigned int first, struct weir_error *err)
{
	struct weir_lab lab = weir_otg_lab_copy(&otg->spec->lab);
	int rc = 0;

	weir_otg_address_hosts(otg, config, &lab);
	for (unsigned int i = first; rc == 0 && i < config->flows->len; i++) {
		const struct weir_otg_flow *flow = config->flows->pdata[i];

		rc = weir_otg_check_flow(&lab, flow, &flow->load, err);
	}
	weir_otg_lab_free(&lab);
	return rc;
}

int weir_otg_post_config(struct weir_otg_call *call)
{
	struct weir_otg *otg = call->otg;
	struct weir_otg_config *config = weir_otg_config_read(call->body, otg->live, &otg->own_lab);
	int rc = weir_otg_finish(&call->request) ?: check_flows(otg, config, 0, call->err);

	/* The old QPs need the hosts' old addresses to disconnect. */
	rc = rc ?: weir_otg_take_leave(otg, call->err);
	if (rc != 0) {
		weir_otg_config_free(config);
		return rc;
	}
	WEIR_OTG_EACH(weir_otg_flow, flow, otg->config->flows)
		weir_otg_transmit_free(otg, flow, true);
	WEIR_OTG_EACH(weir_otg_flow, flow, config->flows)
		weir_otg_transmit_init(flow);
	weir_otg_take_ports(otg, config);
	weir_otg_set_protocols(otg, config->starts_protocols);
	return config->starts_protocols ? weir_otg_start_bgp(otg, call->err) : 0;
}

int weir_otg_get_config(struct weir_otg_call *call)
{
	const struct weir_otg_config *config = call->otg->config;
	json_auto_t *flows = json_array();

	WEIR_OTG_EACH(weir_otg_flow, flow, config->flows) {
		if (flow->roce == NULL)
			json_array_append(flows, flow->json);
	}
	call->answer = json_copy(config->json) ?: json_object();
	json_object_del(call->answer, "flows");
	if (json_array_size(flows) > 0)
		json_object_set(call->answer, "flows", flows);
	return 0;
}

static struct weir_otg_flow *find_plain_flow(const struct weir_otg_config *config,
					     const struct weir_otg_node *name)
{
	struct weir_otg_flow *flow = weir_otg_find(config, name, WEIR_OTG_FLOW);

	if (flow != NULL && flow->roce != NULL)
		weir_otg_refuse(name, "a RoCEv2 flow changes only with the whole config");
	return weir_otg_has_failed(name) ? NULL : flow;
}

struct update {
	struct weir_otg_flow *flow;
	struct weir_otg_load load;
	json_t *json;
};

static void free_update(void *data)
{
	const struct update *update = data;

	json_decref(update->load.sizes);
	json_decref(update->json);
}

/* A client sends the whole flow, of which only the properties that it names count. */
static struct update read_update(struct weir_otg_flow *flow, const struct weir_otg_node *node,
				 const bool changes[2])
{
	static const char *const keys[] = {"rate", "size"};
	struct update update = {flow, .json = json_copy(flow->json)};
	const struct weir_otg_node merged = {node->request, update.json, node->parent, NULL,
					     node->index};

	for (unsigned int i = 0; i < 2; i++) {
		json_t *value = json_object_get(node->json, keys[i]);

		if (changes[i] && value != NULL)
			json_object_set(update.json, keys[i], value);
		else if (changes[i])
			json_object_del(update.json, keys[i]);
	}

	const struct weir_otg_node *rate = weir_otg_at(&merged, "rate"),
				   *size = weir_otg_at(&merged, "size");

	update.load = weir_otg_load_read(flow, size, rate);
	weir_otg_refuse_unread(rate);
	weir_otg_refuse_unread(size);
	weir_otg_skip(node);
	return update;
}

int weir_otg_update_config(struct weir_otg_call *call)
{
	struct weir_otg *otg = call->otg;
	const struct weir_otg_node *flows =
		weir_otg_choice(call->body, WEIR_OTG_WORDS("flows"), 0, NULL);
	g_autoptr(GArray) updates = g_array_new(false, false, sizeof(struct update));
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
	bool changes[2] = {false};

	g_array_set_clear_func(updates, free_update);
	WEIR_OTG_FOR_EACH(name, weir_otg_need(flows, "property_names"), 2)
		changes[weir_otg_word(name, WEIR_OTG_WORDS("rate", "size"), 0)] = true;
	WEIR_OTG_FOR_EACH(node, weir_otg_need(flows, "flows"), WEIR_OTG_MAX_JOBS) {
		struct weir_otg_flow *flow =
			find_plain_flow(otg->config, weir_otg_at(node, "name"));

		if (flow != NULL && !g_hash_table_add(named, flow)) {
			weir_otg_refuse(node, "flow %s is in the list twice", flow->name);
		} else if (flow != NULL) {
			const struct update update = read_update(flow, node, changes);

			g_array_append_val(updates, update);
		}
	}

	int rc = weir_otg_finish(&call->request);

	for (unsigned int i = 0; rc == 0 && i < updates->len; i++) {
		const struct update *update = &g_array_index(updates, struct update, i);

		rc = weir_otg_check_flow(&otg->spec->lab, update->flow, &update->load, call->err);
	}
	for (unsigned int i = 0; rc == 0 && i < updates->len; i++) {
		struct update *update = &g_array_index(updates, struct update, i);
		struct weir_otg_flow *flow = update->flow;
		const struct update old = {flow, flow->load, flow->json};

		flow->load = update->load;
		flow->json = update->json;
		*update = old;
		rc = weir_otg_follow_load(otg, flow, call->err);
	}
	if (rc == 0)
		weir_otg_warn_of_overload(otg, flows);
	return rc;
}

static void remove_flow(struct weir_otg_config *config, struct weir_otg_flow *flow)
{
	if (weir_otg_lookup(config, flow->name, WEIR_OTG_FLOW) == flow)
		g_hash_table_remove(config->names, flow->name);
	g_ptr_array_remove(config->flows, flow);
}

/* The schema has a list as the body. snappi wraps it in an object, as its protobuf must. */
static const struct weir_otg_node *resources(const struct weir_otg_call *call, const char *key)
{
	return json_is_object(call->body->json) ? weir_otg_at(call->body, key) : call->body;
}

int weir_otg_append_config(struct weir_otg_call *call)
{
	struct weir_otg_config *config = call->otg->config;
	const unsigned int first = config->flows->len;

	WEIR_OTG_FOR_EACH(resource, resources(call, "config_append_list"), WEIR_OTG_MAX_JOBS) {
		WEIR_OTG_FOR_EACH(flow, weir_otg_choice(resource, WEIR_OTG_WORDS("flows"), 0, NULL),
				  WEIR_OTG_MAX_JOBS)
			weir_otg_add_flow(config, flow);
	}

	const int rc =
		weir_otg_finish(&call->request) ?: check_flows(call->otg, config, first, call->err);

	while (rc != 0 && config->flows->len > first)
		remove_flow(config, config->flows->pdata[first]);
	for (unsigned int i = first; i < config->flows->len; i++)
		weir_otg_transmit_init(config->flows->pdata[i]);
	return rc;
}

int weir_otg_delete_config(struct weir_otg_call *call)
{
	struct weir_otg *otg = call->otg;
	g_autoptr(GPtrArray) flows = weir_otg_list_new(NULL);

	WEIR_OTG_FOR_EACH(resource, resources(call, "config_delete_list"), WEIR_OTG_MAX_JOBS) {
		WEIR_OTG_FOR_EACH(name, weir_otg_choice(resource, WEIR_OTG_WORDS("flows"), 0, NULL),
				  WEIR_OTG_MAX_JOBS) {
			struct weir_otg_flow *flow = find_plain_flow(otg->config, name);

			if (flow != NULL && !g_ptr_array_find(flows, flow, NULL))
				g_ptr_array_add(flows, flow);
		}
	}

	const int rc = weir_otg_finish(&call->request) ?: weir_otg_check_begun(flows, call->err);

	for (unsigned int i = 0; rc == 0 && i < flows->len; i++) {
		weir_otg_transmit_free(otg, flows->pdata[i], true);
		remove_flow(otg->config, flows->pdata[i]);
	}
	return rc;
}
