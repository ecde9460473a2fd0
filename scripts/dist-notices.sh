#!/usr/bin/env bash
# Prints the licences of all that is linked into pqlab for GOOS and GOARCH.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C

# notice TITLE ROOT prints the licence files of the package folders on standard input,
# and of each folder above them up to ROOT: a module may bundle code under other terms.
notice() {
	local folder file files
	files=$(
		while read -r folder; do
			while [[ $folder == "$2"* ]]; do
				find "$folder" -mindepth 1 -maxdepth 1 ! -name '*.go' \
					\( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) -exec find {} -type f \;
				folder=${folder%/*}
			done
		done | sort -u
	)
	if [[ -z $files ]]; then
		echo "dist-notices: $1 has no licence file in $2, so it cannot be shipped" >&2
		exit 1
	fi
	while read -r file; do
		printf '\n==== %s: %s ====\n\n' "$1" "${file#"$2"/}"
		# A few old licence files are in Latin-1.
		iconv -f UTF-8 -t UTF-8 "$file" &>/dev/null && cat "$file" || iconv -f LATIN1 -t UTF-8 "$file"
	done <<<"$files"
}

packages=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{"\t"}}{{.Dir}}{{"\t"}}{{$.Dir}}{{end}}{{end}}' ./cmd/pqlab)

echo "pqlab's binary contains the software and fonts below. These terms are theirs, not pqlab's."
if [[ $packages == *go-fonts/liberation* ]]; then
	echo "It embeds Liberation fonts, under the SIL Open Font License."
fi
if [[ $packages == *golang/freetype* ]]; then
	echo "It is based in part on the work of the FreeType Team, used under the FreeType License."
fi

goroot=$(go env GOROOT)
notice "Go $(go env GOVERSION)" "$goroot" <<<"$goroot"
cut -f1,2 <<<"$packages" | sort -u | while IFS=$'\t' read -r module root; do
	awk -F'\t' -v module="$module" '$1 == module { print $3 }' <<<"$packages" | notice "$module" "$root"
done
