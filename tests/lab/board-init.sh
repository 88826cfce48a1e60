#!/bin/busybox sh
# shellcheck shell=dash
# The first process of an emulated board.
/bin/busybox mkdir -p /proc /sys /dev /tmp /home/tester /home/root
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
export PATH=/bin:/usr/sbin
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
chmod 755 / /home
chmod 1777 /tmp
for user in root tester; do
	mkdir -m 700 "/home/$user/.ssh"
	cp /etc/authorized_keys "/home/$user/.ssh"
	chown -R "$user:$user" "/home/$user"
done
for module in /modules/*.ko; do
	insmod "$module"
done
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
dropbear -E -s -r /etc/host_key
echo "board is ready"
exec sleep 86400
