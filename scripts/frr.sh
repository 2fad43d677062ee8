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

# Waits for that many seconds. `sleep` would start ten processes a second for each speaker.
pause() {
	read -r -t "$1" -u "$silence" _
}

# The functions for one speaker use `speaker`, its folder; `netns`, a descriptor of its namespace;
# and `pids`, its daemons by name.

# Whether its weir is still running, and the script's main process too.
is_wanted() {
	[[ $speaker/netns -ef /dev/fd/$netns ]] && kill -0 $$ 2>/dev/null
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

# On SIGTERM, bgpd would have its neighbours withdraw routes by which weir still forwards. It is
# killed before zebra, since its exit is what tells weir to keep the routes that it has learned.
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
	while is_wanted && daemons_are_running; do
		if [[ ! -v pids[bgpd] && -S $speaker.frr/zebra.vty ]]; then
			start_daemon bgpd
		fi
		pause $poll_s
	done
}

# serve FOLDER: keeps one speaker's FRR running for as long as its weir does.
serve() {
	speaker=$1
	declare -gA pids=()
	exec {netns}<"$speaker/netns" || return
	[[ $(readlink "/dev/fd/$netns") == "$(<"$speaker/netns.id")" ]] || return
	# If Ctrl-C ended this subshell, the main process's SIGTERM would interrupt stop_daemons.
	trap "" INT
	trap stop_daemons EXIT
	trap 'trap "" TERM HUP; exit' TERM HUP
	while is_wanted; do
		echo "starting FRR for ${speaker##*/}"
		run_daemons
		stop_daemons
		is_wanted && pause 1
	done
	echo "stopped FRR for ${speaker##*/}"
	exit
}

# has_weir FOLDER: whether a running weir made it. The user frr owns the folders NODE.frr, and the
# link of a weir that was killed may lead to any file of a later process that has the same ID.
has_weir() {
	[[ -O $1 && -e $1/netns && $(readlink -- "$(readlink "$1/netns")") == "$(<"$1/netns.id")" ]]
}

# Whoever can write to the folder, or rename it, chooses what root runs FRR on.
check_folder() {
	local above=$folder
	[[ -O $folder && -z $(find "$folder" -maxdepth 0 -perm /022) ]] ||
		refuse "other users can write to $folder"
	while above=${above%/*} && [[ -n $above ]]; do
		[[ -O $above && (-k $above || -z $(find "$above" -maxdepth 0 -perm /022)) ]] ||
			refuse "other users can write to $above, and so replace $folder"
	done
	setpriv --reuid frr --regid frr --clear-groups test -x "$folder" ||
		refuse "the user frr cannot reach $folder"
}

# It asks the shell for its jobs, since the ID of one that has ended may be another process's now.
stop_servers() {
	trap "" INT TERM HUP
	jobs -pr | xargs -r kill 2>/dev/null
	wait
	exit 0
}

watch_folder() {
	local each lock
	local -A servers=()
	[[ $EUID == 0 ]] || refuse "it must run as root"
	[[ -x $daemons/zebra && -x $daemons/bgpd ]] ||
		refuse "FRR is not in $daemons; install it, or set WEIR_FRR_DAEMONS"
	[[ -d $folder ]] || install -d "$folder" || exit 2
	check_folder
	exec {lock}<"$folder" {silence}<> <(:)
	flock -n "$lock" || refuse "another weir-frr is watching $folder"
	trap stop_servers INT TERM HUP
	while true; do
		for each in "${!servers[@]}"; do
			kill -0 "${servers[$each]}" 2>/dev/null || unset 'servers[$each]'
		done
		for each in "$folder"/*; do
			if [[ -z ${servers[$each]:-} ]] && has_weir "$each"; then
				serve "$each" &
				servers[$each]=$!
			fi
		done
		pause $poll_s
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
