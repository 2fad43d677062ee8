/* SPDX-License-Identifier: BSD-3-Clause */
/* The options that several commands take, singly and in groups, as rows for their tables. */
#pragma once

#include "option_table.h"
#include "options.h"

weir_option_parser weir_option_override, weir_option_fault, weir_option_label, weir_option_capture,
	weir_option_seed, weir_option_threads, weir_option_slowdown, weir_option_sweep,
	weir_option_before, weir_option_at, weir_option_collect, weir_option_after, weir_option_dut;

/* A row whose target is a field of struct weir_options. */
#define WEIR_SHARED_OPTION(name, form, parse, field, help) \
	((struct weir_option){(name), (form), (parse), NULL, offsetof(struct weir_options, field), \
			      (help), NULL})

#define WEIR_OPTION_SET \
	WEIR_SHARED_OPTION("set", "PATH=VALUE", weir_option_override, overrides, \
			   "override a key of the lab or profile; repeatable")
#define WEIR_OPTION_FAULT \
	WEIR_SHARED_OPTION("fault", "PATH=VALUE", weir_option_fault, faults, \
			   "like --set, but misconfigure only weir's switch; repeatable")
#define WEIR_OPTION_JSON \
	WEIR_SHARED_OPTION("json", "FILE", weir_option_text, json, \
			   "write the result as JSON (- for standard output)")
#define WEIR_OPTION_JUNIT \
	WEIR_SHARED_OPTION("junit", "FILE", weir_option_text, junit, \
			   "write the result as JUnit XML")
#define WEIR_OPTION_HTML \
	WEIR_SHARED_OPTION("html", "FILE", weir_option_text, html, \
			   "write the result as a web page, with plots")
#define WEIR_OPTION_LABEL \
	WEIR_SHARED_OPTION("label", "KEY=VALUE", weir_option_label, labels, \
			   "add a note, such as a version, to the result; repeatable")
#define WEIR_OPTION_QUIET \
	WEIR_SHARED_OPTION("quiet", NULL, weir_option_flag, quiet, \
			   "print only errors and why a run did not pass")
#define WEIR_OPTION_CAPTURE \
	WEIR_SHARED_OPTION("capture", "NODE.PORT=FILE", weir_option_capture, captures, \
			   "write a port's frames as pcap; repeatable")
#define WEIR_OPTION_SEED \
	WEIR_SHARED_OPTION("seed", "N", weir_option_seed, run.seed, \
			   "seed every random choice (default 1)")
#define WEIR_OPTION_DURATION \
	WEIR_SHARED_OPTION("duration", "TIME", weir_option_time, run.duration_ps, \
			   "stop after this time on the lab's clock, as in 20ms")
#define WEIR_OPTION_LCORES \
	WEIR_SHARED_OPTION("lcores", "LIST", weir_option_last_text, run.lcores, \
			   "pin a packet thread to each of these CPUs, as in 2,4-5")
#define WEIR_OPTION_SLOWDOWN \
	WEIR_SHARED_OPTION("slowdown", "N", weir_option_slowdown, run.slowdown, \
			   "run the lab's clock N times slower")
#define WEIR_OPTION_LINK_SOCKET \
	WEIR_SHARED_OPTION("link-socket", "PATH", weir_option_last_text, run.link_socket, \
			   "the socket that connects weir gen to weir switch")
#define WEIR_OPTION_FRR \
	WEIR_SHARED_OPTION("frr", "FOLDER", weir_option_last_text, run.frr_folder, \
			   "the folder that weir shares with weir-frr, for BGP")
#define WEIR_OPTION_SOCKET \
	WEIR_SHARED_OPTION("socket", "PATH", weir_option_text, socket, \
			   "the control socket, for weir ctl and weir top")
#define WEIR_OPTION_LISTEN \
	WEIR_SHARED_OPTION("listen", "ADDRESS", weir_option_text, listen, \
			   "serve /metrics and a live page, as in 127.0.0.1:9100")
#define WEIR_OPTION_GNMI \
	WEIR_SHARED_OPTION("gnmi", "ADDRESS", weir_option_text, gnmi, \
			   "serve gNMI at this address, as in 127.0.0.1:9339")
#define WEIR_OPTION_OTG \
	WEIR_SHARED_OPTION("otg", "ADDRESS", weir_option_text, otg, \
			   "serve the Open Traffic Generator API, as in 127.0.0.1:8443")
#define WEIR_OPTION_EVENTS \
	WEIR_SHARED_OPTION("events", "FILE", weir_option_text, events, \
			   "write events as they happen, as JSON lines")
#define WEIR_OPTION_TIMELINE \
	WEIR_SHARED_OPTION("timeline", "FILE", weir_option_text, run.timeline_path, \
			   "write a timeline of each rank's work, for Perfetto")
#define WEIR_OPTION_AT \
	WEIR_SHARED_OPTION("at", "TIME=COMMAND", weir_option_at, hooks, \
			   "run a command at TIME into live traffic; repeatable")

#define WEIR_SWEEP_OPTIONS \
	WEIR_SHARED_OPTION("sweep", "PATH=A,B,C", weir_option_sweep, sweeps, \
			   "run once for each value of a key; repeatable"), \
		WEIR_SHARED_OPTION("csv", "FILE", weir_option_text, csv, \
				   "write a sweep's results as CSV, a row for each run")
#define WEIR_HOOK_OPTIONS \
	WEIR_SHARED_OPTION("before", "COMMAND", weir_option_before, hooks, \
			   "run a shell command before the traffic; repeatable"), \
		WEIR_SHARED_OPTION("collect", "NAME=COMMAND", weir_option_collect, hooks, \
				   "keep a command's JSON output as dut.NAME; repeatable"), \
		WEIR_SHARED_OPTION("after", "COMMAND", weir_option_after, hooks, \
				   "run a command at the end, even after a failure; repeatable"), \
		WEIR_SHARED_OPTION("hook-timeout", "TIME", weir_option_time, hooks.timeout_ps, \
				   "the time limit of each of your commands (default 60s)"), \
		WEIR_SHARED_OPTION("dut", "NAME=ADDRESS", weir_option_dut, hooks, \
				   "read a device's counters by gNMI, as dut.NAME; repeatable")
#define WEIR_ACCESS_OPTIONS \
	WEIR_SHARED_OPTION("tls-cert", "FILE", weir_option_text, access.certificate_path, \
			   "the certificate for gNMI and OTG (default: weir's own)"), \
		WEIR_SHARED_OPTION("tls-key", "FILE", weir_option_text, access.key_path, \
				   "the certificate's key, if it is in a separate file"), \
		WEIR_SHARED_OPTION("client-ca", "FILE", weir_option_text, access.client_ca_path, \
				   "accept only API clients with a certificate from this CA"), \
		WEIR_SHARED_OPTION("password-file", "FILE", weir_option_text, \
				   access.password_path, \
				   "accept only API clients that give this password"), \
		WEIR_SHARED_OPTION("no-tls", NULL, weir_option_flag, access.no_tls, \
				   "serve gNMI and OTG without TLS, on loopback only")
#define WEIR_OUTPUT_OPTIONS \
	WEIR_OPTION_JSON, WEIR_OPTION_JUNIT, WEIR_OPTION_HTML, WEIR_OPTION_LABEL, WEIR_OPTION_QUIET
#define WEIR_CONTROL_OPTIONS \
	WEIR_OPTION_SOCKET, WEIR_OPTION_LISTEN, WEIR_OPTION_EVENTS, WEIR_OPTION_GNMI, \
		WEIR_ACCESS_OPTIONS
/* For a command that runs a lab, under either clock. */
#define WEIR_RUN_OPTIONS \
	WEIR_OPTION_SET, WEIR_OUTPUT_OPTIONS, WEIR_OPTION_CAPTURE, WEIR_OPTION_SEED, \
		WEIR_OPTION_DURATION, WEIR_HOOK_OPTIONS
#define WEIR_LIVE_OPTIONS \
	WEIR_RUN_OPTIONS, WEIR_OPTION_AT, WEIR_OPTION_LCORES, WEIR_OPTION_SLOWDOWN, \
		WEIR_OPTION_FRR, WEIR_CONTROL_OPTIONS
