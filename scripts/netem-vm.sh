#!/usr/bin/env bash
# Runs a command as root under Debian's Linux 6.12 in QEMU, for machines whose
# own kernel has no netem. docs/architecture.md describes the guest and the variables.
set -euo pipefail

readonly cannot_run=125
fail() {
	echo "netem-vm: $*" >&2
	exit $cannot_run
}

if [[ $# -eq 0 || $1 == -h || $1 == --help ]]; then
	echo "usage: [OUT=DIR] [VM_TIMEOUT=SECONDS] [VM_CLOCK=counted|skipping|real] $0 COMMAND [ARG...]" >&2
	exit 2
fi
for tool in qemu-system-x86_64 busybox cpio xz dpkg-deb; do
	command -v $tool >/dev/null ||
		fail "$tool is missing: sudo apt-get install qemu-system-x86 busybox-static cpio xz-utils"
done
busybox=$(command -v busybox)
if ldd "$busybox" &>/dev/null; then
	fail "$busybox is not static: sudo apt-get install busybox-static"
fi
case ${VM_CLOCK:-counted} in
counted) clock=(-icount 'shift=0,sleep=on') ;; # an instruction is 1 ns, so emulation adds no delay
skipping) clock=(-icount 'shift=0,sleep=off') ;; # and idle time is skipped, so the machine's load has no effect
real) clock=() ;;
*) fail "VM_CLOCK is counted, skipping or real, not $VM_CLOCK" ;;
esac
seconds=${VM_TIMEOUT:-600}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "VM_TIMEOUT is a number of seconds, not $seconds"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/pqlab/guest-6.12
mkdir -p "$(dirname "$cache")"
work=$(mktemp -d "$cache.XXXXXX")
trap 'rm -rf "$work"' EXIT

# Keeps the kernel and the few modules that the guest needs. Nothing is installed.
fetch_kernel() {
	local meta package=
	for meta in linux-image-6.12-amd64 linux-image-amd64; do # Debian 12, Debian 13
		package=$(apt-cache depends $meta 2>/dev/null | grep -o 'linux-image-6\.12\.[^ >]*' | head -n 1) && break
	done
	[[ $package ]] || fail "apt knows no Debian 6.12 kernel: run sudo apt-get update on Debian 12 or 13"
	(cd "$work" && apt-get download "$package" >&2) || fail "cannot download $package: run sudo apt-get update"
	mkdir "$work/deb" "$work/kernel"
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -x -C "$work/deb" --wildcards \
		'*/vmlinuz-*' '*/9p/*' '*/netfs/*' '*/drivers/virtio/*' '*/veth.ko*' '*/sch_netem.ko*' '*/tcp_bbr.ko*'
	find "$work/deb" -type f \( -name 'vmlinuz-*' -o -name '*.ko*' \) -exec mv -t "$work/kernel" {} +
	find "$work/kernel" -name '*.xz' -exec xz -d {} +
	mv -T "$work/kernel" "$cache" || [[ -d $cache ]] # another run may have got there first
}
[[ -d $cache ]] || fetch_kernel
kernel=$(echo "$cache"/vmlinuz-*)

out=$(realpath -m "${OUT:-$work/out}")
modules=$work/initramfs/lib/modules/${kernel##*/vmlinuz-}
mkdir -p "$out" "$modules" "$work/job" "$work/initramfs"/{bin,host,proc}
cp "$cache"/*.ko "$modules"
cp "$busybox" "$work/initramfs/bin/busybox"
printf %s "$out" >"$work/initramfs/out-path"

{
	echo 'export HOME=/run/home TMPDIR=/run/tmp'
	for name in PATH "${!PQLAB_@}"; do printf 'export %s=%q\n' "$name" "${!name}"; done
	printf 'export OUT=%q\ncd %q || exit %d\n' "$out" "$PWD" $cannot_run
	printf '%q ' exec "$@"
} >"$work/job/command"

cat >"$work/initramfs/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
set -e
share() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=262144,$3" "$1" "/host$2"; }
mount -t proc proc /proc
depmod
for module in virtio_pci 9pnet_virtio 9p veth sch_netem tcp_bbr; do
	modprobe $module || [ $module = virtio_pci ] # built into some releases
done
share root / ro,cache=loose
mount --move /proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs devtmpfs /host/dev
mount -t tmpfs tmpfs /host/run
mkdir /host/run/home /host/run/tmp /host/run/job
ln -s /proc/self/fd /host/dev/fd
share job /run/job rw
share out "$(cat /out-path)" rw
cp /bin/busybox /host/run/busybox
ip link set lo up
stty -F /host/dev/ttyS1 raw
# A real root, because the kernel refuses some namespaces inside a chroot.
exec switch_root /host /run/busybox sh -c '
	/bin/bash /run/job/command </dev/null >/dev/ttyS1 2>&1
	echo $? >/run/job/status
	/run/busybox stty -F /dev/ttyS1 raw # returns once the output has drained
	/run/busybox poweroff -f'
INIT
chmod +x "$work/initramfs/init"
(cd "$work/initramfs" && find . | cpio --quiet --create --format=newc) >"$work/initrd"

share() { printf 'local,security_model=none,multidevs=remap,mount_tag=%s,path=%s' "$1" "${2//,/,,}"; }
status=0
timeout --foreground --kill-after=5 "$seconds" qemu-system-x86_64 \
	-nodefaults -no-reboot -display none -nic none -accel tcg "${clock[@]}" -m 1G \
	-kernel "$kernel" -initrd "$work/initrd" -append 'console=ttyS0 quiet panic=-1 mitigations=off' \
	-serial "file:$work/console" -serial stdio \
	-virtfs "$(share root /),readonly=on" -virtfs "$(share job "$work/job")" -virtfs "$(share out "$out")" \
	</dev/null || status=$?

if [[ -s $work/job/status ]]; then
	exit "$(<"$work/job/status")"
elif [[ $status -eq 124 || $status -eq 137 ]]; then
	echo "netem-vm: stopped after $seconds s; raise VM_TIMEOUT" >&2
	exit 124
fi
tail -n 40 "$work/console" >&2 || true
fail "the guest stopped before the command ended; its console is above"
