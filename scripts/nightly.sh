#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs each nightly profile and the qualification suite, and holds them to their baselines.
# docs/nightly.md describes it. It runs WEIR_BINARY, or else build/app/weir, or once it is installed
# as weir-nightly, the weir beside it.
set -euo pipefail
shopt -s nullglob

usage() {
	cat <<END
usage: $0 [OPTIONS] LAB BASELINES [-- OPTIONS FOR EACH RUN]

LAB says what the switch is meant to do. BASELINES is a folder of earlier results.

  --sim              run in virtual time
  --with-switch      run the lab's switch in the same process; by default only its hosts run
  --record           compare nothing; if every step passes, add the results to BASELINES
  --output FOLDER    for the results (default nightly-results/DATE)
  --profiles FOLDER  run its *.cfg (default traffic-profiles/nightly)
  --tests A,B        qualify only these tests or groups; 'none' leaves the suite out
  --require A,B      fail if a test of these groups is skipped
END
}

die() {
	echo "nightly: $*" >&2
	exit 2
}

# It stays in the caller's folder, to which the arguments and the hooks are relative.
self=$(realpath "$0")
if [[ $self == */weir-nightly ]]; then
	weir=${WEIR_BINARY:-${self%/*}/weir}
	profiles=$("$weir" list profiles | sed -n 's|^Profiles in \(.*\):$|\1/nightly|p') || exit 2
else
	top=$(realpath "${self%/*}/..")
	weir=${WEIR_BINARY:-$top/build/app/weir}
	profiles=$top/traffic-profiles/nightly
fi
stamp=$(date -u +%Y%m%dT%H%M%SZ)
out=nightly-results/$stamp
runner=gen
record=false
operands=()
tests=()
required=()
suite_options=()

while (($# > 0)); do
	case $1 in
	--output | --profiles | --tests | --require) (($# > 1)) || die "$1 needs a value" ;;&
	--sim | --with-switch) [[ $runner == gen ]] || die "give only one of --sim and --with-switch" ;;&
	--sim) runner=sim suite_options+=("$1") ;;
	--with-switch) runner=run suite_options+=("$1") ;;
	--record) record=true ;;
	--output) out=$2 && shift ;;
	--profiles) profiles=$2 && shift ;;
	--tests) IFS=', ' read -ra tests <<<"$2" && shift ;;
	--require) IFS=, read -ra required <<<"$2" && suite_options+=("$1" "$2") && shift ;;
	-h | --help) usage && exit ;;
	--) shift && break ;;
	-*) die "unknown option $1; see --help" ;;
	*) operands+=("$1") ;;
	esac
	shift
done
if ((${#operands[@]} != 2)); then
	usage >&2
	exit 2
fi
lab=${operands[0]}
baselines=${operands[1]}
run_options=("$@")

steps=()
for profile in "$profiles"/*.cfg; do
	steps+=("$(basename "$profile" .cfg)")
done
((${#steps[@]} > 0)) || die "$profiles holds no profile"
[[ ! -e $profiles/qualify.cfg ]] || die "the name $profiles/qualify.cfg is kept for the suite"
[[ -x $weir ]] || die "$weir is missing: run scripts/build.sh, or set WEIR_BINARY"
if [[ ${tests[*]} == none ]]; then
	((${#required[@]} == 0)) || die "--require needs the suite, which --tests none leaves out"
else
	steps+=(qualify)
	# The suite comes last, and a wrong name should not wait for it.
	known=$("$weir" qualify --list | awk '$3 ~ /^[0-9]/ { print $1 "\n" $2 "\nall" }') || exit 2
	for name in "${tests[@]}" "${required[@]}"; do
		grep -qxF -e "$name" <<<"$known" ||
			die "there is no test or group \"$name\"; see weir qualify --list"
	done
fi

# Nothing passes by default: neither a step without a baseline, nor a baseline without its step.
if ! $record; then
	for step in "${steps[@]}"; do
		found=("$baselines/$step"/*.json)
		((${#found[@]} > 0)) || die "$baselines/$step holds no baseline; make one with --record"
	done
	for found_file in "$baselines"/*/*.json; do
		step=$(basename "$(dirname "$found_file")")
		[[ $step == qualify || -f $profiles/$step.cfg ]] ||
			die "$baselines/$step has no profile in $profiles; restore one or remove the other"
	done
fi
mkdir -p "$out" || exit 2

# A signal is passed on, so that the run still writes its result and runs its --after hooks.
child=
stopped=false
trap 'stopped=true; [[ -z $child ]] || kill "$child" 2>/dev/null || true' INT TERM HUP

# call NAME COMMAND [ARGUMENT]...: runs weir, with its outputs named NAME.*, and sets `status`.
call() {
	local stem=$out/$1
	rm -f "$stem".{json,xml,html}
	"$weir" "$2" --json "$stem.json" --junit "$stem.xml" --html "$stem.html" "${@:3}" >"$stem.txt" &
	child=$!
	# A signal ends the wait but not the child, whose status a later wait still gives.
	while kill -0 "$child" 2>/dev/null; do
		wait "$child" || true
	done
	status=0
	wait "$child" || status=$?
	child=
	cat "$stem.txt"
}

measure() {
	if [[ $1 == qualify ]]; then
		call "$1" qualify "$lab" "${tests[@]}" "${suite_options[@]}" --keep "$out/captures" "${run_options[@]}"
	else
		call "$1" "$runner" "$lab" "$profiles/$1.cfg" "${run_options[@]}"
	fi
}

compare() {
	local band bands=()
	if [[ -f $baselines/$1/bands ]]; then
		while read -r band || [[ -n $band ]]; do
			[[ -z $band || $band == "#"* ]] || bands+=(--band "$band")
		done <"$baselines/$1/bands"
	fi
	call "$1-compare" compare "$baselines/$1"/*.json "$out/$1.json" "${bands[@]}"
}

# By exit status. An error outranks a failure, and that outranks an invalid run.
words=(pass fail error invalid)
ranks=(0 2 3 1)
worst=0
summary=()

note() {
	local code=$(($2 <= 3 ? $2 : 2))
	summary+=("$(printf '%-28s%s' "$1 " "${words[code]}")")
	((ranks[code] <= ranks[worst])) || worst=$code
}

for step in "${steps[@]}"; do
	if $stopped; then
		note "$step" 3
		continue
	fi
	echo "== $step"
	measure "$step"
	if ((status == 3)) && [[ $runner != sim ]] && ! $stopped; then
		echo "== $step, again: weir itself fell short"
		measure "$step"
	fi
	note "$step" "$status"
	rm -f "$out/$step-compare".{json,xml,html,txt}
	if ! $record && ((status <= 1)); then
		echo "== $step against its baselines"
		compare "$step"
		note "$step-compare" "$status"
	fi
done

if $record && ((worst == 0)); then
	for step in "${steps[@]}"; do
		install -D -m 644 "$out/$step.json" "$baselines/$step/$stamp-$$.json" || exit 2
	done
	summary+=("Added to the baselines in $baselines")
fi
echo "== summary"
printf '%s\n' "${summary[@]}" "Verdict: ${words[worst]}. The results are in $out" | tee "$out/summary.txt"
exit "$worst"
