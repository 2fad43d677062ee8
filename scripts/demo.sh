#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and sends an incast from `weir gen` through `weir switch`: two
# live processes, joined by memif. With WEIR_BINARY set, it runs that and builds nothing.
set -euo pipefail
weir=${WEIR_BINARY:+$(realpath -m "$WEIR_BINARY")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

lab=config/demo.cfg
profile=traffic-profiles/demo.cfg
slowdown=100

if (($# > 0)); then
	echo "usage: $0" >&2
	exit 2
fi
if [[ -z $weir ]]; then
	scripts/build.sh
	weir=build/app/weir
fi

clean_up() {
	local pid
	trap '' INT TERM HUP
	for pid in $(jobs -p); do
		kill "$pid" 2>/dev/null || true
	done
	wait
	rm -rf "$folder"
}

# fail NAME STATUS
fail() {
	cat "$folder/switch.err" >&2
	echo "The demo failed: weir $1 exited with status $2." >&2
	exit $(($2 != 0 ? $2 : 1))
}

folder=$(mktemp -d -t weir-demo.XXXXXX)
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
both=(--slowdown "$slowdown" --link-socket "$folder/link")

cat <<END

Eight 100G hosts write to a ninth at once, over RoCEv2. The switch should pause them (PFC), mark
their frames (ECN) so that the receiver tells them to slow down (CNPs), and lose nothing.

The switch and the hosts are two live DPDK processes. Their clock is slowed down $slowdown times and
waits for them, so a small, busy machine gives the same figures. Rates and times are by that clock.

END

# The duration is far more than is needed. It ends the switch if this script is killed outright.
"$weir" switch "$lab" "${both[@]}" --duration 1s >"$folder/switch.out" 2>"$folder/switch.err" &
switch=$!
switch_status=0
until grep -qsx forwarding "$folder/switch.err"; do
	if ! kill -0 "$switch" 2>/dev/null; then
		wait "$switch" || switch_status=$?
		fail switch "$switch_status"
	fi
	sleep 0.05
done

# In the background, because the shell takes a signal during `wait` but not during a command.
"$weir" gen "$lab" "$profile" "${both[@]}" >"$folder/gen.out" &
gen_status=0
wait $! || gen_status=$?
kill "$switch" 2>/dev/null || true
wait "$switch" || switch_status=$?

printf '== weir switch %s --slowdown %s\n\n' "$lab" "$slowdown"
cat "$folder/switch.out"
printf '\n== weir gen %s %s --slowdown %s\n\n' "$lab" "$profile" "$slowdown"
cat "$folder/gen.out"
echo

((gen_status == 0)) || fail gen "$gen_status"
((switch_status == 0)) || fail switch "$switch_status"
echo "The demo passed: PFC paused the senders, ECN and CNPs slowed them, and no frame was lost."
