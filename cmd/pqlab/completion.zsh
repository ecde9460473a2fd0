#compdef pqlab
# Completion of pqlab for zsh. pqlab itself says what may come next.

_pqlab() {
	local -a lines described
	local found=1
	lines=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
	compset -P 1 '--[^=]#='

	described=("${(@)lines[2,-1]/$'\t'/:}")
	((${#lines} > 1)) && _describe pqlab described && found=0
	case $lines[1] in
	paths:files) _files && found=0 ;;
	paths:folders) _files -/ && found=0 ;;
	esac
	return found
}

# From fpath, this file is the function's first call. Otherwise it was sourced.
if [[ $funcstack[1] == _pqlab ]]; then
	_pqlab "$@"
else
	compdef _pqlab pqlab
fi
