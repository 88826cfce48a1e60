# shellcheck shell=bash disable=SC2034 # the caller reads the variables
# What may come next on sonde's command line. Both bash and zsh run this part.

# `_sonde_table KEY` sets $rows to lines of a word, a tab and its help, or fails. The keys:
#   actions, subjects ACTION, options ACTION, values ACTION OPTION, knob NAME   what to offer
#   action WORD, option WORD, flag WORD   the name behind a spelling, and an option's kind of value
# @TABLE@

# Reads the words before the cursor into $action, $has_subject and $option, which awaits its value.
# It fails once the program has begun.
_sonde_read() {
	local word name
	for word in "$@"; do
		name=${word#-}
		name=${name#-}
		if [ -n "$option" ]; then
			option=
		elif [ "$word" = -- ]; then
			return 1
		elif { [ "$name" != "$word" ] || [ "$action" = any ]; } &&
			_sonde_table "action ${name%%=*}"; then
			action=${rows%$'\t'}
			[[ $name != *=* ]] || has_subject=yes
		elif [ "$name" != "$word" ]; then
			! _sonde_table "option $name" || option=$rows
		elif [ -z "$has_subject" ]; then
			has_subject=yes
		else
			return 1
		fi
	done
}

# Moves all of $rest up to the last of these characters into $lead.
_sonde_pass() {
	local last=${rest##*["$1"]}
	lead=$lead${rest%"$last"}
	rest=$last
}

# Rewrites $rows with a script for sed.
_sonde_edit() {
	[ -z "$rows" ] || rows=$(printf '%s\n' "$rows" | sed -E "$1")
}

_sonde_targets() {
	case $rest in
	@*) lead=$lead@ rest=${rest#@} kind=files ;;
	exec:* | shell:* | mic-*:*) rows= ;;
	*)
		# Of each form, what comes before its colon.
		_sonde_edit $'/^(local|[a-z-]+:)/!d; s/^([a-z-]+:)[^\t]*/\\1/'
		[[ $rest != *[:@,]* ]] || rows=
		_sonde_pass ':@,'
		rows=$rows$'\n'$(sed -nE 's/^[[:space:]]*[Hh]ost[[:space:]=]+//p' \
			"${SONDE_SSH_CONFIG:-$HOME/.ssh/config}" 2>/dev/null |
			tr -s '[:space:]' '\n' | grep -E '^[[:alnum:]_.-]+$')
		;;
	esac
}

_sonde_values() {
	local name=${option%%$'\t'*}
	_sonde_table "values $action $name"
	case ${option#*$'\t'} in
	FILE) kind=files ;;
	DIR) kind=folders ;;
	TARGET) _sonde_targets ;;
	*,...) _sonde_pass , ;;
	*=VALUE)
		_sonde_edit $'s/\t/=\t/'
		[[ $rest != *=* ]] || _sonde_table "$name ${rest%%=*}"
		_sonde_pass '='
		;;
	esac
}

# `_sonde_offer CURRENT WORD...` splits the current word into $lead, which stays, and $rest. It
# sets $kind to files, folders or words; the last are in $rows.
_sonde_offer() {
	local action=any has_subject='' option='' all
	kind=words lead='' rest=$1
	shift
	if ! _sonde_read "$@"; then
		kind=files
		return
	fi
	if [ -z "$option" ] && [[ $rest == -* ]]; then
		lead=-
		[[ $rest != --* ]] || lead=--
		rest=${rest#"$lead"}
		if [[ $rest != *=* ]]; then
			_sonde_table "options $action"
			all=$rows
			[ "$action" != any ] || { _sonde_table actions && all=$rows$'\n'$all; }
			rows=$all rest=$lead$rest
			_sonde_edit "s/^/$lead/"
			lead=
			return
		fi
		_sonde_table "option ${rest%%=*}" || return
		option=$rows lead=$lead${rest%%=*}= rest=${rest#*=}
	fi
	if [ -n "$option" ]; then
		_sonde_values
	elif [ "$action" = any ]; then
		_sonde_table actions
	elif [ -n "$has_subject" ] || ! _sonde_table "subjects $action"; then
		rows=
		[[ $action != collect && $action != import ]] || kind=files
	fi
}
