/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a link with MACsec, under a node that sends what it is told to. */
#pragma once

#include "support/load.h"

#include "port/macsec/macsec.h"

/* The hosts a and b, on one link. */
#define SECURED_LAB \
	"format = 1; defaults = { macsec = { key_file = \"keys\"; }; };\n" \
	"hosts = { a = { link = \"b\"; }; b = {}; };\n"

struct frame {
	uint8_t data[256];
	uint32_t bytes; /* 0 for no frame */
};

struct end {
	struct weir_pool pool;
	struct weir_node node;
	struct weir_port port;
	struct frame outgoing;
	struct frame delivered;
};

/* Skips the test in a build without MACsec. */
void need_macsec(void);

/* The port has no shim yet. */
void end_open(struct end *end, const struct weir_spec *spec, uint32_t port);
void end_close(struct end *end);

/* What goes on the link when the node sends `plain`. */
struct frame end_send(struct end *end, const struct frame *plain);
/* The same for some IPv4 frame. */
struct frame end_send_any(struct end *end);
/* Returns why it was dropped, or WEIR_NO_DROP once it is in `delivered`. */
enum weir_drop end_receive(struct end *end, const struct frame *frame);

struct weir_sectag tag_of(const struct frame *frame);
