#!/bin/sh
# board-files.sh STATE DEBIAN_ARCH KERNEL_PACKAGE DIR: gathers what an emulated board boots from.
# That is DIR/kernel, and DIR/root with nothing but busybox, dropbear, their libraries and a few
# modules. STATE is the folder for debian.sh.
set -eu

state=$1 arch=$2 kernel_package=$3 dir=$4
debian() {
	sh "$(dirname "$0")/../../cross/debian.sh" "$state" "$arch" "$@"
}

rm -rf "$dir/root" "$dir/unpacked"
debian unpack "$dir/unpacked" "$(debian depends "$kernel_package" | grep '^linux-image')"
debian unpack "$dir/root" busybox-static dropbear-bin libc6 libgcc-s1 libcrypt1 libtomcrypt1 \
	libtommath1 libgmp10 zlib1g
rm -rf "$dir/root/usr/share" "$dir"/root/usr/lib/*/gconv
# From Debian 13 on, packages leave these links to the system.
for top in bin lib; do
	[ -e "$dir/root/$top" ] || ln -s "usr/$top" "$dir/root/$top"
done
mkdir -p "$dir/root/etc" "$dir/root/modules"

# In the order in which they need each other. One that is not there is built in.
case $arch in
i386 | ppc64el) bus='virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci' ;;
*) bus=virtio_mmio ;;
esac
number=10
for module in virtio virtio_ring $bus failover net_failover virtio_net rng-core virtio-rng; do
	number=$((number + 1))
	find "$dir/unpacked" -name "$module.ko*" | while read -r file; do
		xz -dcf "$file" >"$dir/root/modules/$number-$module.ko"
	done
done
cp "$dir"/unpacked/boot/vmlinu[xz]-* "$dir/kernel"
rm -rf "$dir/unpacked"
