#!/bin/sh
# install.sh install|uninstall BUILD ROOT [ZSH_FOLDER]: copies sonde's files under ROOT, or removes
# them from there.
set -eu

verb=$1 build=$2 root=$3 zsh=${4:-site-functions}
docs=share/doc/sonde

put() {
	if [ "$verb" = install ]; then
		install -D -m "$1" "$2" "$root/$3"
	else
		rm -f "$root/$3"
	fi
}

put 755 "$build/sonde" bin/sonde
put 644 "$build/package/sonde.1" share/man/man1/sonde.1
put 644 "$build/package/sonde.bash" share/bash-completion/completions/sonde
put 644 "$build/package/_sonde" "share/zsh/$zsh/_sonde"
put 644 "$build/package/NOTICES" "$docs/NOTICES"
for page in README.md docs/*; do
	put 644 "$page" "$docs/$page"
done
# With the pages of any other version.
[ "$verb" = install ] || rm -rf "${root:?}/$docs"
