
local kind lead rest rows row
local -a spaced glued
_sonde_offer "$PREFIX" "${(@Q)words[2,CURRENT-1]}"
compset -p ${#lead}
case $kind in
files) _files ;;
folders) _files -/ ;;
*)
	for row in ${(f)rows}; do
		row=${${row%$'\t'}//:/\\:}
		if [[ ${row%%$'\t'*} == *[=:] ]]; then
			glued+=(${row/$'\t'/:})
		else
			spaced+=(${row/$'\t'/:})
		fi
	done
	_describe word spaced -- glued -S ''
	;;
esac
