#!/bin/sh
# deb.sh BUILD VERSION PACKAGE: makes the Debian package. It needs no root.
# SOURCE_DATE_EPOCH is its date, and DEBFULLNAME and DEBEMAIL say who made it.
set -eu
umask 022

build=$1 version=$2 package=$3
# example.org is reserved, so this address is nobody's.
maintainer="${DEBFULLNAME:-The sonde project} <${DEBEMAIL:-sonde@example.org}>"
work=$build/package/deb
root=$work/debian/sonde
docs=$root/usr/share/doc/sonde

rm -rf "$work"
sh cross/package/install.sh install "$build" "$root/usr" vendor-completions
strip --remove-section=.comment --remove-section=.note "$root/usr/bin/sonde"
{
	printf 'Copyright (C) the authors of sonde, who have stated no licence for it.\n\n'
	cat "$docs/NOTICES"
} >"$docs/copyright"
rm "$docs/NOTICES"
cat >"$docs/changelog" <<END
sonde ($version) unstable; urgency=medium

  * Version $version. The project's git history lists the changes.

 -- $maintainer  $(date -R -u -d "@$SOURCE_DATE_EPOCH")
END
gzip -9n "$docs/changelog" "$root/usr/share/man/man1/sonde.1"

mkdir "$root/DEBIAN"
echo 'Source: sonde' >"$work/debian/control"
# sonde loads some libraries only when it needs them. These stand-ins name them to dpkg.
stand_in() {
	echo 'int main(void) { return 0; }' | ${CC:-cc} -x c - -Wl,--no-as-needed "$@"
}
stand_in -lcapstone -lpfm -lssh -o "$root/usr/bin/needed"
stand_in -ldebuginfod -o "$root/usr/bin/wanted"
bin=debian/sonde/usr/bin
relations=$(cd "$work" && dpkg-shlibdeps --warnings=1 -O $bin/sonde $bin/needed -dRecommends $bin/wanted)
rm "$root/usr/bin/needed" "$root/usr/bin/wanted"
(cd "$root" && find usr -type f | LC_ALL=C sort | xargs md5sum) >"$root/DEBIAN/md5sums"
cat >"$root/DEBIAN/control" <<END
Package: sonde
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)
Depends: $(echo "$relations" | sed -n 's/^shlibs:Depends=//p')
Recommends: openssh-client, $(echo "$relations" | sed -n 's/^shlibs:Recommends=//p')
Section: devel
Priority: optional
Description: profiler for Linux machines that are reached through a shell
 One command puts a small static agent on a server, a container or a board,
 samples a program there, and shows where its time went, with whole call
 stacks. The target needs no root, perf, driver or frame pointers.
 .
 The agents for all supported architectures are inside the one program.
END
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
