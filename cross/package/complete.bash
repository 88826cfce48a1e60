# shellcheck shell=bash disable=SC2154 # _sonde_offer sets the variables

# Sets $words to those up to the cursor, joined again where bash split them at '=', ':' or '@'.
_sonde_words() {
	local line=${COMP_LINE-${COMP_WORDS[*]}} word
	line=${line:0:${COMP_POINT-${#line}}}
	words=()
	for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
		[[ ${#words[@]} != 0 && $line != [[:space:]]* ]] || words+=('')
		line=${line#"${line%%[![:space:]]*}"}
		words[-1]+=${line:0:${#word}}
		line=${line:${#word}}
	done
}

_sonde() {
	local words kind lead rest rows name found=()
	_sonde_words
	_sonde_offer "${words[-1]}" "${words[@]:1:${#words[@]}-2}"
	if [ "$kind" = words ]; then
		while IFS=$'\t' read -r name _; do
			[[ -z $name || $name != "$rest"* ]] || found+=("$name")
		done <<<"$rows"
		[[ ${found[0]-} != *[=:] ]] || compopt -o nospace 2>/dev/null
	else
		compopt -o filenames 2>/dev/null
		mapfile -t found < <(compgen "$([ "$kind" = files ] && echo -f || echo -d)" -- "$rest")
	fi
	# Readline replaces only its own idea of the word, $2.
	local kept=${words[-1]%"${2-${words[-1]}}"}
	COMPREPLY=()
	for name in "${found[@]}"; do
		name=$lead$name
		COMPREPLY+=("${name#"$kept"}")
	done
}

complete -F _sonde sonde
