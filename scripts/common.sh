# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by the other scripts. It moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# What is worth keeping from one checkout to the next.
# shellcheck disable=SC2034
user_cache=${XDG_CACHE_HOME:-${HOME:-$PWD}/.cache}/weir

# configure FOLDER [MESON OPTION]...: makes a build folder, or gives the options to one that exists.
configure() {
	local folder=$1 log
	shift
	if [[ ! -f $folder/build.ninja ]]; then
		log=$(meson setup "$folder" "$@" 2>&1)
	elif (($# > 0)); then
		log=$(meson setup --reconfigure "$folder" "$@" 2>&1)
	fi || {
		echo "$log" >&2
		return 1
	}
}

# timed NAME COMMAND...: runs it, and then says how long it took.
timed() {
	local TIMEFORMAT="== $1 took %0R s, and of the CPUs %0U s in programs and %0S s in the kernel"
	# In a shell of its own, which has no other children whose time could be counted.
	(time "${@:2}")
}

# at_once COMMAND ARGUMENT...: runs the command for each argument, side by side. It prints the
# output of each when that ends, and returns 0 if all did.
at_once() {
	local argument pid pids=() status=0
	for argument in "${@:2}"; do
		(
			# A shell has its background jobs ignore Ctrl-C, and tests would inherit that.
			trap - INT QUIT
			log=$(mktemp)
			trap 'cat "$log"; rm -f "$log"' EXIT
			"$1" "$argument" >"$log" 2>&1
		) &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || status=1
	done
	return "$status"
}
