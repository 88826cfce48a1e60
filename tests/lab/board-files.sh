#!/bin/sh
# board-files.sh DEBIAN_ARCH KERNEL_PACKAGE DIR: gathers what an emulated board boots from. That is
# DIR/kernel, and DIR/root with nothing but busybox, dropbear, their libraries and a few modules.
set -eu

arch=$1 kernel_package=$2 dir=$3
debian() {
	sh "$(dirname "$0")/../../cross/debian.sh" "$dir/apt" "$arch" "$@"
}

rm -rf "$dir/root" "$dir/unpacked"
debian unpack "$dir/unpacked" "$(debian depends "$kernel_package" | grep '^linux-image')"
debian unpack "$dir/root" busybox-static dropbear-bin libc6 libgcc-s1 libcrypt1 libtomcrypt1 \
	libtommath1 libgmp10 zlib1g
rm -rf "$dir/root/usr/share" "$dir"/root/usr/lib/*/gconv
cp "$dir"/unpacked/boot/vmlinu[xz]-* "$dir/kernel"

# In the order in which they need each other. One that is not there is built in.
mkdir "$dir/root/modules"
number=0
for module in virtio virtio_ring virtio_mmio failover net_failover virtio_net rng-core virtio-rng; do
	number=$((number + 1))
	find "$dir/unpacked" -name "$module.ko*" | while read -r file; do
		xz -dcf "$file" >"$dir/root/modules/$number-$module.ko"
	done
done
rm -rf "$dir/unpacked"
