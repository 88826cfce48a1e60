#!/bin/sh
# deps.sh check|install GROUP...: finds which packages of those groups are missing. `install`
# installs them where there is apt; otherwise they are listed.
set -eu

mode=$1
shift
groups=" $* "
PATH=$PATH:/usr/sbin:/sbin

present() {
	case $1 in
	/*)
		# shellcheck disable=SC2086 # it may be a pattern
		set -- $1
		[ -e "$1" ]
		;;
	*) command -v "$1" >/dev/null ;;
	esac
}

missing=
while read -r group package sign; do
	case $groups in
	*" $group "*) present "$sign" || missing="$missing $package" ;;
	esac
done <"$(dirname "$0")/packages.txt"
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "These may be missing, by their Debian names:$missing" >&2
	echo "If the build fails, install your distribution's equivalents." >&2
	exit 0
fi
if [ "$mode" = check ]; then
	echo "Packages are missing. As root, run: apt-get install --no-install-recommends$missing" >&2
	echo "'make deps' installs those too, with all that the tests need." >&2
	exit 1
fi

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
	echo "There is no sudo. As root, run: apt-get install --no-install-recommends$missing" >&2
	exit 1
fi
echo "Installing with ${sudo:+sudo }apt-get:$missing"
# One unreachable source need not stop the others; the installation says if it matters.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086 # a list of names
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install $missing
