#!/bin/sh
# bundle.sh PAGE STYLE SCRIPT...: prints the page with its style and script inside, and their hashes
# in its content security policy. The scripts become one module, so their own names must differ.
set -eu

page=$1
style=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A hash is of all that is between the tags, which begins with the line's end.
policy_hash() {
	bytes=$({ echo; cat "$1"; } | sha256sum | sed 's/ .*//; s/../\\x&/g')
	echo "sha256-$(env printf %b "$bytes" | base64)"
}

sed -e '/^import .*;$/d' -e '/^import /,/;$/d' -e 's/^export //' "$@" >"$work/script"
sed -e "s|{{script-hash}}|$(policy_hash "$work/script")|" \
	-e "s|{{style-hash}}|$(policy_hash "$style")|" \
	-e "/^{{style}}\$/{r $style" -e 'd;}' \
	-e "/^{{script}}\$/{r $work/script" -e 'd;}' "$page"
