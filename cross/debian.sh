#!/bin/sh
# Debian's packages for another architecture, with no root and no change to the system's apt.
#   debian.sh STATE ARCH unpack DEST PACKAGE...   unpacks them under DEST
#   debian.sh STATE ARCH depends PACKAGE          prints what it depends on
#   debian.sh STATE ARCH source DEST PACKAGE      unpacks the upstream source of one into DEST
# STATE is a folder for the package lists. DEBIAN_MIRROR and DEBIAN_SUITE choose the source.
set -eu

arch=$2 verb=$3 suite=${DEBIAN_SUITE:-bookworm} kind=deb
[ "$arch" != riscv64 ] || suite=${DEBIAN_SUITE:-trixie} # the first release to have it
[ "$verb" != source ] || kind=deb-src
mkdir -p "$1/$suite-$arch-$kind"
state=$(realpath "$1/$suite-$arch-$kind")
shift 3

# Under make -j, an agent and a board may want the same lists at once.
exec 9>"$state/turn"
flock 9

apt() {
	tool=$1
	shift
	"$tool" -c "$state/apt.conf" "$@"
}

if [ ! -e "$state/updated" ]; then
	mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty"
	# shellcheck disable=SC2016 # apt's own placeholder
	mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
	echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		"${mirror:-http://deb.debian.org/debian} $suite main" >"$state/sources.list"
	: >"$state/status"
	# The system's proxy settings stay; its hooks, which act on the system, go.
	cat >"$state/apt.conf" <<-END
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		#clear APT::Architectures;
		APT::Architecture "$arch";
		APT::Architectures { "$arch"; };
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
		Dir::State "$state";
		Dir::State::status "$state/status";
		Dir::Cache "$state";
		Dir::Cache::srcpkgcache "";
		Dir::Etc::sourcelist "$state/sources.list";
		Dir::Etc::sourceparts "$state/empty";
	END
	apt apt-get -qq --error-on=any update
	: >"$state/updated"
fi

downloads=$(mktemp -d "$state/downloads.XXXXXX")
trap 'rm -rf "$downloads"' EXIT

case $verb in
depends)
	apt apt-cache depends "$1" | sed -n 's/^ *Depends: //p'
	;;
source)
	(cd "$downloads" && apt apt-get -qq --download-only source "$2" >/dev/null)
	mkdir -p "$1"
	tar -xf "$downloads"/*.orig.tar.?z -C "$1" --strip-components=1 --no-same-owner
	;;
unpack)
	dest=$1
	shift
	(cd "$downloads" && apt apt-get -qq download "$@")
	mkdir -p "$dest"
	for package in "$downloads"/*.deb; do
		dpkg-deb --extract "$package" "$dest"
	done
	;;
*)
	echo "debian.sh: unknown verb '$verb'; use unpack, depends or source" >&2
	exit 2
	;;
esac
