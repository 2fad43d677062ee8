# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Bash completion for weir. It knows no command, option or name: it asks the weir being completed.

_weir_ask() {
	WEIR_NO_MPI=1 "${words[0]/#\~\//$HOME/}" "$@" 2>/dev/null
}

_weir_offer() {
	local word
	while read -r word; do
		[[ -z $word || $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# _weir_entries HEADING: the left column under the headings of $help that match.
_weir_entries() {
	awk -F '  +' -v heading="^($1)" '/^[^ ]/ { on = $0 ~ heading } on && /^  / { print $2 }' <<<"$help"
}

# _weir_follow HEADING [WORD]...: offers the next word of each entry that begins with these words.
_weir_follow() {
	local entry next
	while read -r entry; do
		[[ $# == 1 || $entry == "${*:2} "* ]] || continue
		read -r next _ <<<"${entry#"${*:2}"}"
		case $next in
		*FILE* | LOG) _filedir ;;
		[a-z]*) _weir_offer <<<"$next" ;;
		esac
	done < <(_weir_entries "$1")
}

# _weir_operand [OPERAND]...: completes the one that follows these.
_weir_operand() {
	local wanted
	read -ra wanted < <(sed -E '1!d; s/ \[OPTIONS.*//; s/^Usage: weir \w+//; s/[][]//g' <<<"$help")
	# Dots mean that there may be any number.
	[[ ${wanted[*]} != *...* ]] || while ((${#wanted[@]} <= $#)); do wanted+=("${wanted[-1]}"); done
	case ${wanted[$#]-} in
	LAB | PROFILE)
		_filedir cfg
		_weir_offer < <(_weir_ask list "${wanted[$#],,}s" | sed 1d)
		;;
	TEST...) _weir_offer < <(_weir_ask qualify --list | awk 'NR > 1 { print $1; print $2 }') ;;
	KIND) _weir_follow Kinds ;;
	ACTION...)
		_weir_follow Actions "$@"
		[[ ${1-} != show ]] || _weir_follow Views "${@:2}"
		[[ "${*:1:2} $#" != "capture start 3" ]] || _filedir
		;;
	NAME | ADDRESS* | "") ;;
	*) _filedir ;;
	esac
}

_weir() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword help options operands=() i
	_init_completion -n =: || return

	if ((cword == 1)) || [[ ${words[1]} == help ]]; then
		help=$(_weir_ask --help)
		((cword > 2)) || _weir_follow Commands
		[[ $cur != -* ]] || _weir_offer <<<$'--help\n--version'
		return
	fi
	help=$(_weir_ask "${words[1]}" --help) || return
	options=$'\n'$(_weir_entries Options)
	for ((i = 2; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			return # the rest is DPDK's
		elif [[ $options == *$'\n'"${words[i]} "* ]]; then
			((i += 1))
		elif [[ ${words[i]} != -* ]]; then
			operands+=("${words[i]}")
		fi
	done
	if ((i > cword)); then
		case $(awk -v option="$prev" '$1 == option { print $2 }' <<<"$options") in
		FILE | PATH) _filedir ;;
		FOLDER) _filedir -d ;;
		esac
	elif [[ $cur == -* ]]; then
		_weir_offer < <(cut -d ' ' -f 1 <<<"$options")
	else
		_weir_operand "${operands[@]}"
	fi
}

complete -F _weir weir
