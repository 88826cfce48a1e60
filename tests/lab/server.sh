#!/bin/sh
# server.sh DIR: runs sshd as the first process of namespaces that the caller made. The target that
# it serves has its own accounts, home and temporary folders, none of which the host can see.
# DIR holds its keys, configuration and accounts, and may hold a script `prepare`.
set -eu

mount -t tmpfs -o mode=755 run /run
mkdir /run/sshd /run/lab
mkdir -m 1777 /run/sanitizer
cp -p "$1"/* /run/lab
cd /
mount --bind /run/lab/passwd /etc/passwd
mount --bind /run/lab/group /etc/group
mount -t tmpfs -o mode=755 home /home
for dir in /tmp /var/tmp /dev/shm; do
	mount -t tmpfs -o mode=1777 tmp "$dir"
done
mkdir -m 700 /home/tester /home/root
chown tester:tester /home/tester
[ ! -e /run/lab/prepare ] || sh -eu /run/lab/prepare

# Without real root, the capabilities were only lent for the mounts.
[ "$(id -u)" = 0 ] || set -- setpriv --inh-caps=-all --ambient-caps=-all
[ "$(id -u)" != 0 ] || set --
exec "$@" /usr/sbin/sshd -D -e -f /run/lab/sshd_config
