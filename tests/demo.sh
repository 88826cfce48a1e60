#!/bin/sh
# demo.sh SONDE PROGRAM: starts a throw-away sshd on loopback, and profiles PROGRAM through it.
set -eu

sonde=$(realpath "$1") program=$(realpath "$2")
paranoid=$(cat /proc/sys/kernel/perf_event_paranoid 2>/dev/null || echo 0)
if [ "$paranoid" -gt 2 ] && [ "$(id -u)" != 0 ] && command -v sudo >/dev/null; then
	echo "This kernel lets only root sample (perf_event_paranoid is $paranoid), so the demo uses sudo."
	exec sudo sh "$0" "$@"
fi

dir=$(mktemp -d)
made_run_dir=
clean_up() {
	[ ! -s "$dir/pid" ] || kill "$(cat "$dir/pid")"
	[ -z "$made_run_dir" ] || rmdir /run/sshd
	cd /
	rm -rf "$dir"
}
trap clean_up EXIT
trap 'exit 1' INT TERM HUP
cd "$dir"

ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f user_key
# As root, sshd wants this folder, which its service would have made.
if [ "$(id -u)" = 0 ] && [ ! -d /run/sshd ]; then
	mkdir /run/sshd && made_run_dir=yes
fi
port=$((20000 + $$ % 10000))
for _ in 1 2 3 4 5 6 7 8 9 10; do
	port=$((port + 1))
	: >log
	/usr/sbin/sshd -f /dev/null -E "$dir/log" -h "$dir/host_key" -o "ListenAddress=127.0.0.1:$port" \
		-o "PidFile=$dir/pid" -o "AuthorizedKeysFile=$dir/user_key.pub" -o StrictModes=no \
		-o PasswordAuthentication=no -o KbdInteractiveAuthentication=no -o UsePAM=yes || break
	for _ in $(seq 100); do
		[ ! -s pid ] && ! grep -q 'Cannot bind' log && sleep 0.05
	done
	[ ! -s pid ] || break
done
if [ ! -s pid ]; then
	echo "demo: sshd did not start: $(cat log)" >&2
	exit 1
fi
echo "[127.0.0.1]:$port $(cat host_key.pub)" >known_hosts
cat >ssh_config <<-END
	Host demo
	  HostName 127.0.0.1
	  Port $port
	  IdentityFile $dir/user_key
	  IdentityAgent none
	  UserKnownHostsFile $dir/known_hosts
END

export SONDE_SSH_CONFIG="$dir/ssh_config" XDG_CACHE_HOME="$dir/cache"
cp "$program" split
printf '\nThe example splits its time 60/30/10 among three callers of one function.\n'
printf '\n$ sonde collect hotspots -target-system ssh:demo -upload -- ./split 2\n'
"$sonde" collect hotspots -target-system ssh:demo -target-install-dir "$dir/target" -upload -- ./split 2
printf '\n$ sonde report top-down -limit 11\n'
"$sonde" report top-down -limit 11
