#!/bin/sh
# Checks that includes point one way: a folder may include itself, and the folders of lower ranks.
set -eu

rank() {
	case $1 in
	sonde | include/sonde) echo 0 ;;
	proto | host/base | host/arch) echo 1 ;;
	target-agent | target-agent/inject | host/result | host/binary | host/pmu) echo 2 ;;
	host/analysis | host/transport | host/profile | host/unwind) echo 3 ;;
	host/replay) echo 4 ;;
	host/session | host/job | host/report | host/import | host/summary) echo 5 ;;
	host/page | host/whole | host/fleet) echo 6 ;;
	host/export | host/finalize) echo 7 ;;
	host/cli) echo 8 ;;
	*) echo "layers.sh: give $1 a rank" >&2 && exit 1 ;;
	esac
}

grep -r '^#include ".*/' include proto target-agent host |
	sed -E 's|^(.*)/([^/:]*):#include "(.*)/[^/]*".*|\1 \3 \2|' | sort -u -k1,2 | {
	status=0
	while read -r from to file; do
		[ "${from#include/}" != "$to" ] || continue
		from_rank=$(rank "$from") to_rank=$(rank "$to")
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
