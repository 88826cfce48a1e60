#!/bin/sh
# Prints the notices for the code of others that is inside the sonde program. Each licence is taken
# from the Debian package that the code is linked from.
set -eu

cat <<'END'
The sonde program holds these libraries, linked statically.

In the agents:
  musl         the C library; MIT
  protobuf-c   messages; BSD 2-clause
  Zstandard    compression; used under BSD 3-clause
  xxHash       checksums; BSD 2-clause
  libgcc       arithmetic; GPL 3 or later with the GCC Runtime Library Exception, which
               sets no terms for programs that link it

On the host:
  libiberty    the demanglers for C++ (GPL 2 or later), D and Rust (LGPL 2 or later), each with
               unlimited permission to link it, and tables of characters (LGPL 2 or later)

The library that times a program's kernels links nothing. It takes types and constants from
Khronos's OpenCL headers (Apache 2.0).

All else that sonde uses is a shared library of the system. 'apt-get source PACKAGE' gets the
source of each package below. Debian has the GNU licences in /usr/share/common-licenses.
END

for package in musl-dev libprotobuf-c-dev libzstd-dev libxxhash-dev libiberty-dev; do
	printf '\n\n======== %s ========\n\n' "$package"
	terms=/usr/share/doc/$package/copyright
	if [ -r "$terms" ]; then
		cat "$terms"
	else
		echo "This machine has no $terms. Add that licence before you pass sonde on."
	fi
done
