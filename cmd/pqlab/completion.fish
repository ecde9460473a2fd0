# Completion of pqlab for fish. pqlab itself says what may come next.

function __pqlab_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    command -q $program; or return
    set -l lines ($program __complete $words[2..] "$current" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$current")
    set -l value (string replace -r -- '^--[^=]*=' '' "$current")

    set -l offers $lines[2..]
    switch "$lines[1]"
        case paths:files
            # A command that fish does not know gets its own file completion, which expands ~.
            set -a offers (complete -C "__pqlab_files $value")
        case paths:folders
            set -a offers (__fish_complete_directories "$value")
    end
    string join \n -- "$flag"$offers
end

complete -c pqlab -f -a '(__pqlab_complete)'
