#!/usr/bin/env bash
# Installs pqlab from its .deb, its tarball and a clone of HEAD, and uses each as a new ordinary user.
# It makes a user and a sudoers file and installs the package, then removes all three.
# Needs root, Go, git, make, sudo, man, file and openssl. It also tries zsh, fish and qemu-user-static if it finds them.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "test-install: $*" >&2
	exit 1
}
say() { echo "test-install: $*"; }

((EUID == 0)) || fail "making a user and installing a package need root; use sudo"
for tool in go git make sudo man file openssl dpkg useradd runuser unshare; do
	command -v "$tool" >/dev/null || fail "there is no $tool on PATH"
done
! dpkg -s pqlab &>/dev/null || fail "the pqlab package is installed, and this test would remove it; remove it yourself first"

make dist ARCHES='amd64 arm64'
(cd dist && sha256sum --quiet -c SHA256SUMS)
native=$(dpkg --print-architecture)
version=$(dpkg-deb --field dist/pqlab_*_"$native".deb Version)
commit=$(git rev-parse --short=12 HEAD)
[[ $version == *$commit* ]] || fail "the version $version does not name the commit $commit"

user=pqlab-test-$$
work=$(mktemp -d)
home=$work/home
sudoers=/etc/sudoers.d/$user
finish() {
	local status=$?
	set +e
	rm -f "$sudoers"
	[[ -z ${installed:-} ]] || dpkg --purge pqlab || status=1
	[[ -z ${added:-} ]] || userdel "$user" || status=1
	rm -rf "$work"
	((status != 0)) || say passed
	exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

chmod 755 "$work"
useradd --system --user-group --home-dir "$home" --shell /bin/bash "$user"
added=yes
install -d -o "$user" -g "$user" "$home"
echo "$user ALL=(root) NOPASSWD: /usr/bin/pqlab, $home/tarball/bin/pqlab, $home/prefix/bin/pqlab" >"$sudoers"
chmod 440 "$sudoers"

# as_user COMMAND... runs in the user's home, with $prefix first on PATH and nothing of root's environment.
prefix=/usr
as_user() {
	runuser -u "$user" -- env -i -C "$home" HOME="$home" LANG=C.UTF-8 PATH="$prefix/bin:/usr/bin:/bin:$(go env GOROOT)/bin" "$@"
}

# expect TEXT COMMAND... fails unless a command succeeds and prints TEXT.
expect() {
	local out
	out=$("${@:2}" 2>&1) || fail "${*:2} failed: $out"
	[[ $out == *"$1"* ]] || fail "${*:2} did not print '$1', but: $out"
}

check_package() { # ARCH, the name that file gives it, the name that qemu gives it
	local root=$work/$1 module
	dpkg-deb --extract dist/pqlab_*_"$1".deb "$root"
	expect "$2" file "$root/usr/bin/pqlab"
	tar -xzOf dist/pqlab-*-"$1".tar.gz --wildcards '*/bin/pqlab' | cmp - "$root/usr/bin/pqlab"
	local notices=$root/usr/share/doc/pqlab/THIRD-PARTY-NOTICES
	for module in Go $(go version -m "$root/usr/bin/pqlab" | awk '$1 == "dep" { print $2 }'); do
		grep -qF "==== $module " "$notices" || fail "the notices for $1 lack $module"
	done
	grep -q 'SIL OPEN FONT LICENSE' "$notices" || fail "the notices for $1 lack the fonts' licence"
	if [[ $1 == "$native" ]]; then
		return
	elif command -v "qemu-$3-static" >/dev/null && [[ -d /usr/$3-linux-gnu/lib ]]; then
		expect "pqlab version $version" "qemu-$3-static" -L "/usr/$3-linux-gnu" "$root/usr/bin/pqlab" --version
		say "$1 runs under qemu"
	else
		say "$1 was not run: that needs qemu-user-static and libc6-$1-cross"
	fi
}

cat >"$home/tiny.yaml" <<'GRID'
stack: go
tls: [classical, hybrid]
rtt: 5ms
warmup: 0
requests: 3
GRID

check_results() { # DIR, the version that made it
	expect 'complete: 2 of 2 profiles, 6 of 6 requests' as_user pqlab archive verify "$1"
	expect '' as_user pqlab report "$1"
	local good
	good=$(as_user pqlab export "$1" --table requests --format json | grep -oE '"ok": ?true' | wc -l)
	((good == 6)) || fail "only $good of 6 requests in $1 succeeded"
	grep -qF "\"$2\"" "$home/$1"/runs/*.json || fail "$1 does not record the version $2"
	local strays
	strays=$(find "$home" ! -user "$user" ! -name tiny.yaml -print -quit)
	[[ -z $strays ]] || fail "$strays does not belong to the user"
}

check_completion() {
	expect paper-exact.yaml as_user bash -c 'source "$0/share/bash-completion/completions/pqlab"
		COMP_WORDS=(pqlab sweep --grid paper-e) COMP_CWORD=3; _pqlab; echo "${COMPREPLY[@]}"' "$prefix"
	# Under /usr the shells must find the scripts by themselves.
	local elsewhere=${prefix#/usr}
	if command -v fish >/dev/null; then
		expect paper-exact.yaml as_user XDG_DATA_DIRS="${elsewhere:+$prefix/share:}/usr/share" fish -c 'complete -C "pqlab sweep --grid paper-e"'
	else
		say "fish was not tried"
	fi
	if command -v zsh >/dev/null; then
		# zsh completes only on a terminal.
		expect paper-exact.yaml as_user timeout 60 zsh -fc 'zmodload zsh/zpty; zpty shell zsh -f
			zpty -w shell "fpath+=($0); autoload compinit; compinit -D"
			zpty -w -n shell $'\''pqlab sweep --grid paper-e\t'\''
			zpty -r shell seen "*paper-exact.yaml*"; zpty -d shell; print -r -- $seen' "${elsewhere:+$prefix/share/zsh/site-functions}"
	else
		say "zsh was not tried"
	fi
}

check_install() { # a name for the results, the version to expect
	expect "pqlab version $2" as_user pqlab --version
	expect "$prefix/share/man/man1/pqlab.1" as_user man -w pqlab
	expect 'pqlab archive verify DIR' as_user man pqlab
	check_completion

	expect '' as_user sudo "$prefix/bin/pqlab" sweep --grid tiny.yaml --out "results/$1-sudo"
	check_results "results/$1-sudo" "$2"
	local plain=(as_user pqlab sweep --grid tiny.yaml --out "results/$1-plain") out
	if as_user unshare --user --map-root-user --net true 2>/dev/null; then
		expect '' "${plain[@]}"
		check_results "results/$1-plain" "$2"
		say "$1: swept with sudo and without"
	else
		! out=$("${plain[@]}" 2>&1) || fail "a sweep ran where the kernel allows no user namespaces"
		[[ $out == *sudo* ]] || fail "the refusal does not suggest sudo: $out"
		say "$1: swept with sudo; without, it suggests sudo, as this kernel allows no user namespaces"
	fi
}

check_package amd64 x86-64 x86_64
check_package arm64 'ARM aarch64' aarch64

installed=yes
dpkg --install dist/pqlab_*_"$native".deb
check_install deb "$version"
# The persistent client loads libssl, which is why the binary needs libc6.
expect '' as_user sudo /usr/bin/pqlab run --stack system --tls classical --client persistent --out results/libssl
dpkg --purge pqlab
installed=
[[ ! -e /usr/bin/pqlab && ! -e /usr/share/doc/pqlab ]] || fail "the package left files behind"

prefix=$home/tarball
as_user mkdir tarball
as_user tar -C tarball --strip-components=1 -xz <dist/pqlab-"$version"-linux-"$native".tar.gz
check_install tarball "$version"
for file in README.md docs/start.md examples/nginx/nginx.yaml THIRD-PARTY-NOTICES; do
	[[ -s $prefix/share/doc/pqlab/$file ]] || fail "the tarball lacks $file"
done

# The user gets copies of root's modules and compiled packages, so the build needs no network and little time.
export CGO_ENABLED=0
modules=$(go env GOMODCACHE) cache=$(go env GOCACHE)
GOMODCACHE=$home/go/pkg/mod GOPROXY=file://$modules/cache/download go list -deps ./cmd/pqlab >/dev/null
mkdir -p "$home/.cache/go-build"
{ go list -trimpath -export -deps -f '{{.Export}}' ./cmd/pqlab && find "$cache" -name '*-a'; } |
	sed "s|^$cache/||" | tar -C "$cache" -cT - | tar -C "$home/.cache/go-build" -x
git init -q --bare -b main "$home/origin.git"
git push -q --tags "$home/origin.git" HEAD:refs/heads/main
chown -R "$user:" "$home"/{go,.cache,origin.git}

prefix=$home/prefix
as_user git clone -q "file://$home/origin.git" clone
as_user GOPROXY=off make -s -C clone install PREFIX="$prefix"
check_install clone "${version%+dirty}"
as_user make -s -C clone uninstall PREFIX="$prefix"
[[ -z $(find "$prefix" -type f) ]] || fail "make uninstall left files behind"

as_user GOPROXY=off make -s -C clone dist ARCHES="$native" >/dev/null
if [[ $version != *+dirty ]]; then
	(cd dist && sha256sum --quiet -c "$home/clone/dist/SHA256SUMS") || fail "the user's packages differ from root's"
	say "without root, the clone made the same packages"
fi
