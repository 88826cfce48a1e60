#!/bin/sh
# Checks that includes point one way, by the table of layers in docs/architecture.md.
set -eu

rank() {
	sed -nE "s,^\| ([0-9]+) \| .(include/)?$1/. .*,\1,p" docs/architecture.md | grep . ||
		{ echo "layers.sh: give $1 a row in docs/architecture.md" >&2 && exit 1; }
}

grep -r '^#include ".*/' include proto target-agent host |
	sed -E 's|^(.*)/([^/:]*):#include "(.*)/[^/]*".*|\1 \3 \2|' | sort -u -k1,2 | {
	status=0
	while read -r from to file; do
		[ "${from#include/}" != "$to" ] || continue
		from_rank=$(rank "$from")
		to_rank=$(rank "$to")
		case $from:$to in
		target-agent*:host/* | host/*:target-agent*) from_rank=0 ;;
		esac
		if [ "$to_rank" -ge "$from_rank" ]; then
			echo "$from/$file must not include from $to" >&2
			status=1
		fi
	done
	exit $status
}
