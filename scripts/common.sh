# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by the other scripts. It moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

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
