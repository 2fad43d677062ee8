/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/peer_table.h"

const struct weir_column weir_peer_columns[] = {
	{"device", "device"},
	{">QPs", "qps"},
	{">registered", "registered_bytes"},
	{">checked there", "checked_bytes"},
	{">data errors", "data_errors"},
};

static int write_counters(json_t *peers, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"peer", "NIC counter", ">change"};
	struct weir_table table = WEIR_TABLE(titles);
	const char *name, *counter;
	json_t *peer, *change;

	json_object_foreach(peers, name, peer) {
		json_t *counters = json_object_get(peer, "counters");

		json_object_foreach(counters, counter, change) {
			if (json_integer_value(change) == 0)
				continue;
			weir_table_add(&table, "%s", name);
			weir_table_add(&table, "%s", counter);
			weir_table_add(&table, "%" JSON_INTEGER_FORMAT, json_integer_value(change));
		}
	}
	return weir_table_finish(&table, out, err);
}

int weir_peer_table_write(json_t *peers, FILE *out, struct weir_error *err)
{
	return weir_columns_write(peers, "peer", weir_peer_columns, WEIR_PEER_COLUMNS, out, err)
		       ?: write_counters(peers, out, err);
}
