# Completion of pqlab for bash. pqlab itself says what may come next.

_pqlab() {
	local words=() word joined= current=${COMP_WORDS[COMP_CWORD]} line kind=
	# Bash breaks --grid=paper and server-data:8 into three words each.
	for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
		if [[ $joined || $word == [=:] ]]; then
			words[${#words[@]} - 1]+=$word
		else
			words+=("$word")
		fi
		[[ $word == [=:] ]] && joined=yes || joined=
	done
	# $2 ends at the cursor, but the completion of sudo leaves it out when it is empty.
	(($# == 3)) && current=$2
	[[ $current == [=:] ]] && current=

	COMPREPLY=()
	while IFS=$'\t' read -r word line; do
		case $word in
		paths:files) kind=file ;;
		paths:folders) kind=directory ;;
		paths:) ;;
		"$current"*) COMPREPLY+=("$word") ;;
		esac
	done < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)

	if [[ $kind ]]; then
		compopt -o filenames 2>/dev/null
		while IFS= read -r line; do
			COMPREPLY+=("$line")
		done < <(compgen -A "$kind" -- "$current")
	fi
}

complete -F _pqlab pqlab
