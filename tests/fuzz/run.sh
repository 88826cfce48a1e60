#!/bin/sh
# run.sh BUILD LIMIT FUZZER...: runs each fuzzer until a libFuzzer limit such as -runs=1000. A run
# by count starts from the seeds alone, so that it is the same every time.
set -eu

build=$1 limit=$2
shift 2
here=$(dirname "$0")

# Seeds that are programs, or made by one, are built rather than kept.
seed() {
	program=$here/../workloads/inlined.c
	case $1 in
	binary | mapped_file)
		cc -O2 -g -Wl,-z,noseparate-code "$program" -o "$2/dwarf"
		cc -O2 -s -fno-asynchronous-unwind-tables -Wl,-z,noseparate-code "$program" -o "$2/bare"
		cc -O2 -g -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all \
			"$here/../workloads/twins.c" -o "$2/folded"
		clang++ -O2 -gline-tables-only -Wl,-z,noseparate-code \
			"$here/../workloads/namesakes.cc" -o "$2/line-tables"
		arm-linux-gnueabihf-gcc -O2 -s -funwind-tables "$program" -o "$2/arm"
		[ "$(uname -m)" != x86_64 ] ||
			cc -shared -Wl,-z,noseparate-code "$here/../workloads/kernels.S" -o "$2/assembly"
		;;
	dwarf_package)
		for version in 4 5; do
			clang -O2 -gdwarf-$version -gsplit-dwarf -c "$program" -o "$2/unit.o"
			llvm-dwp "$2/unit.dwo" -o "$2/version$version"
		done
		rm "$2/unit.o"
		;;
	profile)
		if XDG_CACHE_HOME=$(realpath "$2")/cache "$build/sonde" collect hotspots -r "$2/result" -- \
			sh -c 'for i in 1 2 3 4 5 6 7 8; do ls -R /usr/include; done' >/dev/null 2>&1; then
			tail -c +17 "$2/result/data.0/profile" >"$2/real"
		fi
		rm -rf "$2/result" "$2/cache"
		;;
	esac
	[ ! -d "$here/seeds/$1" ] || cp "$here/seeds/$1"/* "$2"
}

for fuzzer; do
	name=$(basename "$fuzzer")
	corpus=$build/corpus/$name
	case $limit in -runs=*) rm -rf "$corpus" && fixed=-seed=1 ;; *) fixed=-seed=0 ;; esac
	mkdir -p "$corpus"
	seed "$name" "$corpus"
	# libdw leaks on some of its error paths.
	[ "$name" = binary ] && leaks=0 || leaks=1
	if ! ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=$leaks "$fuzzer" "$limit" "$fixed" \
		-timeout=20 -malloc_limit_mb=16384 -artifact_prefix="$corpus-" "$corpus" >"$corpus.log" 2>&1; then
		tail -n 60 "$corpus.log"
		exit 1
	fi
	echo "fuzz $name: $(tail -n 1 "$corpus.log")"
done
