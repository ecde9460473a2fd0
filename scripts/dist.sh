#!/usr/bin/env bash
# Makes a tarball and a .deb in dist/ for each architecture named. `make dist` runs it, after building bin/pqlab.
# It needs no root, and clones of one commit give the same bytes with the same tools.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
export LC_ALL=C

fail() {
	echo "dist: $*" >&2
	exit 1
}

# The man page comes from bin/pqlab, which has every command only on Linux.
[[ $(uname) == Linux ]] || fail "packages are made on Linux; here, use make install"
command -v dpkg-deb >/dev/null || fail "there is no dpkg-deb; install the dpkg package"
(($# > 0)) || fail "name an architecture, as in make dist ARCHES=amd64"
for arch; do
	[[ $arch == amd64 || $arch == arm64 ]] || fail "there is no package for $arch; choose from amd64, arm64"
done
version=$(bin/pqlab --version)
version=${version#pqlab version }
[[ $version =~ ^[0-9][0-9A-Za-z.+~]*$ ]] || fail "$version is no package version; start with a digit, and use letters, digits and . + ~"
# An exported tree has no git, but its files bear the commit's time.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y go.mod)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"

# stage ARCH PREFIX lays out the files that both kinds of package hold.
stage() {
	local doc=$2/share/doc/pqlab
	scripts/dist-install.sh install "$2"
	rm "$2/bin/pqlab"
	GOARCH=$1 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.buildVersion=$version" -o "$2/bin/pqlab" ./cmd/pqlab
	mkdir -p "$doc"
	cp -R README.md docs examples "$doc"
	GOARCH=$1 scripts/dist-notices.sh >"$doc/THIRD-PARTY-NOTICES"
}

# settle DIR removes what the builder's umask and clock left on a tree.
settle() {
	chmod -R u=rwX,go=rX,a-s "$1"
	find "$1" -exec touch --no-dereference --date="@$SOURCE_DATE_EPOCH" {} +
}

# make_tarball NAME packs $work/NAME.
make_tarball() {
	settle "$work/$1"
	tar -C "$work" --format=gnu --sort=name --owner=0 --group=0 --numeric-owner -c "$1" | gzip -n >"$work/out/$1.tar.gz"
}

# make_deb ARCH PREFIX moves a staged tree to /usr in a package.
make_deb() {
	local root=$work/deb-$1
	mkdir -p "$root/DEBIAN"
	mv "$2" "$root/usr"
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
	gzip -9n "$root/usr/share/man/man1/pqlab.1"
	# libc6 has all that the binary loads at its start, and no symbol has a version.
	# dpkg wants a maintainer. There is none, so the address is one that cannot exist.
	cat >"$root/DEBIAN/control" <<-CONTROL
		Package: pqlab
		Version: $version
		Architecture: $1
		Maintainer: ${MAINTAINER:-none <none@pqlab.invalid>}
		Installed-Size: $(find "$root/usr" -type f -printf '%s\n' | awk '{ kib += int(($1 + 1023) / 1024) } END { print kib }')
		Depends: libc6
		Suggests: openssl, sudo
		Section: net
		Priority: optional
		Description: show what post-quantum TLS costs on a bad network, and why
		 pqlab runs real TLS clients and servers over a link with a set round-trip
		 time, loss and MTU, captures every packet, and names the cause of each wait.
	CONTROL
	(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	settle "$root"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/pqlab_${version}_$1.deb" >/dev/null
}

for arch; do
	name=pqlab-$version-linux-$arch
	stage "$arch" "$work/$name"
	make_tarball "$name"
	make_deb "$arch" "$work/$name"
done
(cd "$work/out" && sha256sum pqlab* >SHA256SUMS)

# The last packages go only now that the new ones exist.
mkdir -p dist
rm -f dist/pqlab-*.tar.gz dist/pqlab_*.deb
mv "$work"/out/* dist
ls -1 dist/*
