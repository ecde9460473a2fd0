#!/usr/bin/env bash
# Unpacks Debian's nginx and curl, which have HTTP/3 and ML-DSA, on a Debian of any age, and installs nothing.
# Usage: scripts/fetch-http3.sh DIR [SUITE]. They are then DIR/bin/nginx and DIR/bin/curl. The suite is trixie, Debian 13, unless named.
set -euo pipefail
dir=$(realpath -m "${1:?usage: $0 DIR [SUITE]}")
suite=${2:-trixie}
[[ -x $dir/bin/nginx && -x $dir/bin/curl ]] && exit

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial "$dir/bin"
touch "$state/status"
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
private_apt() {
	apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State="$state" \
		-o Dir::State::Status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)" \
		-o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false "$@"
}
private_apt update --error-on=any
private_apt install -y --download-only --no-install-recommends nginx curl
for package in "$state"/archives/*.deb; do
	dpkg-deb -x "$package" "$dir"
done

# Each program starts through the suite's own loader, so that it gets the suite's C library.
libraries=$(echo "$dir"/usr/lib/*-linux-gnu)
for program in sbin/nginx bin/curl; do
	printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$libraries"/ld-linux*.so.* "$libraries" "$dir/usr/$program" >"$dir/$(basename $program).new"
	chmod +x "$dir/$(basename $program).new"
	mv "$dir/$(basename $program).new" "$dir/bin/$(basename $program)"
done
