#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs FRR for the BGP speakers of any running weir. docs/reference/bgp.md describes it.
set -uo pipefail
shopt -s nullglob

usage() {
	cat <<-END
		Usage: $0 [FOLDER]
		       $0 --vtysh NODE [FOLDER]

		Runs FRR's zebra and bgpd for each BGP speaker that a weir has in FOLDER, which is that weir's
		--frr (default /run/weir-frr). It starts them again if one exits, and stops them when their
		weir ends. It runs until it is signalled, and may start before weir or after.

		  --vtysh NODE  open FRR's shell for that node
	END
}

daemons=${WEIR_FRR_DAEMONS:-/usr/lib/frr}
poll_s=0.1

refuse() {
	echo "weir-frr: $*" >&2
	exit 2
}

# The functions for one speaker use `speaker`, its folder; `netns`, a descriptor of its namespace;
# and `pids`, its daemons by name.

weir_is_running() {
	[[ $speaker/netns -ef /dev/fd/$netns ]]
}

# start_daemon NAME [OPTION...]: in a session of its own, so that Ctrl-C reaches only the script.
start_daemon() {
	local files=$speaker.frr
	nsenter --net="/dev/fd/$netns" setsid "$daemons/$1" --config_file "$speaker/$1.conf" \
		--pid_file "$files/$1.pid" --socket "$files/zserv.api" --vty_socket "$files" \
		--vty_port 0 --log stdout --log-level warnings "${@:2}" &
	pids[$1]=$!
}

daemons_are_running() {
	local pid
	for pid in "${pids[@]}"; do
		kill -0 "$pid" 2>/dev/null || return
	done
}

# Asked politely, bgpd would have its neighbours withdraw routes by which weir still forwards. It
# goes before zebra, since its exit is what tells weir to keep those that it has learned.
stop_daemons() {
	local name
	for name in bgpd zebra; do
		[[ -v pids[$name] ]] || continue
		kill -KILL "${pids[$name]}" 2>/dev/null
		wait "${pids[$name]}" 2>/dev/null
		rm -rf "/var/tmp/frr/$name.${pids[$name]}"
		unset "pids[$name]"
	done
	rm -rf "$speaker.frr"
}

# Returns when a daemon or weir has gone.
run_daemons() {
	rm -rf "$speaker.frr"
	install -d -o frr -g frr "$speaker.frr" || return
	start_daemon zebra --retain --nl-bufsize 90000000
	while weir_is_running && daemons_are_running; do
		if [[ ! -v pids[bgpd] && -S $speaker.frr/zebra.vty ]]; then
			start_daemon bgpd
		fi
		sleep $poll_s
	done
}

# serve FOLDER: keeps one speaker's FRR running for as long as its weir does.
serve() {
	speaker=$1
	declare -gA pids=()
	exec {netns}<"$speaker/netns" || return
	[[ $(readlink "/dev/fd/$netns") == "$(<"$speaker/netns.id")" ]] || return
	trap stop_daemons EXIT
	trap 'trap "" TERM HUP; exit' TERM HUP
	while weir_is_running; do
		echo "starting FRR for ${speaker##*/}"
		run_daemons
		stop_daemons
		weir_is_running && sleep 1
	done
	echo "stopped FRR for ${speaker##*/}"
	exit
}

watch_folder() {
	local link lock
	declare -gA servers=()
	[[ $EUID == 0 ]] || refuse "it must run as root"
	[[ -x $daemons/zebra && -x $daemons/bgpd ]] ||
		refuse "FRR is not in $daemons; install it, or set WEIR_FRR_DAEMONS"
	[[ -d $folder ]] || install -d "$folder" || exit 2
	[[ -O $folder && -z $(find "$folder" -maxdepth 0 -perm /022) ]] ||
		refuse "other users can write to $folder"
	setpriv --reuid frr --regid frr --clear-groups test -x "$folder" ||
		refuse "the user frr cannot reach $folder"
	exec {lock}<"$folder"
	flock -n "$lock" || refuse "another weir-frr is watching $folder"
	trap 'trap "" INT TERM HUP; kill "${servers[@]}" 2>/dev/null; wait; exit 0' INT TERM HUP
	while true; do
		for link in "$folder"/*/netns; do
			if [[ -e $link ]] && ! kill -0 "${servers[$link]:-}" 2>/dev/null; then
				serve "${link%/*}" &
				servers[$link]=$!
			fi
		done
		sleep $poll_s
	done
}

node=
case ${1:-} in
-h | --help) usage && exit ;;
--vtysh) (($# > 1)) || refuse "--vtysh needs a node" && node=$2 && shift 2 ;;
-*) refuse "unknown option $1; try --help" ;;
esac
(($# <= 1)) || refuse "it takes one folder; try --help"
folder=$(realpath -m -- "${1:-/run/weir-frr}")
if [[ -n $node ]]; then
	[[ -d $folder/$node.frr ]] || refuse "no FRR is running for $node in $folder"
	exec vtysh --vty_socket "$folder/$node.frr"
fi
watch_folder
