#!/usr/bin/env bash
# Puts bin/pqlab, its man page and its completion under a prefix, or takes them away.
# Usage: dist-install.sh install|uninstall PREFIX. It uses sudo only where the user cannot write.
set -euo pipefail
umask 022
pqlab=$(dirname "$0")/../bin/pqlab
action=$1
prefix=${2/#\~/$HOME} # not every shell expands PREFIX=~/.local

# Each file, and the arguments with which pqlab prints it.
generated=(
	'share/man/man1/pqlab.1 manual'
	'share/bash-completion/completions/pqlab completion bash'
	'share/fish/vendor_completions.d/pqlab.fish completion fish'
	'share/zsh/site-functions/_pqlab completion zsh'
)

# writing PATH COMMAND... runs a command that creates or removes PATH.
writing() {
	local folder=$1
	shift
	folder=$(dirname "$folder")
	until [[ -e $folder ]]; do folder=$(dirname "$folder"); done
	if [[ -w $folder ]] || ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# place MODE SOURCE NAME
place() {
	local target=$prefix/$3
	writing "$target" mkdir -p "$(dirname "$target")"
	writing "$target" install -m "$1" "$2" "$target"
}

case $action in
install)
	printed=$(mktemp)
	trap 'rm -f "$printed"' EXIT
	place 755 "$pqlab" bin/pqlab
	for entry in "${generated[@]}"; do
		read -ra words <<<"$entry"
		"$pqlab" "${words[@]:1}" >"$printed"
		place 644 "$printed" "${words[0]}"
	done
	;;
uninstall)
	for entry in bin/pqlab "${generated[@]}"; do
		target=$prefix/${entry%% *}
		[[ ! -e $target ]] || writing "$target" rm "$target"
	done
	;;
*)
	echo "usage: $0 install|uninstall PREFIX" >&2
	exit 2
	;;
esac
