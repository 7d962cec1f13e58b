# shellcheck shell=bash
# Bash completion for ktrace and ktrace-report. With no offer, bash completes a file name.

_ktrace_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# Takes the command whose --help lists them.
_ktrace_offer_options() {
    _ktrace_offer -W "$("$@" --help 2>/dev/null |
        sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')"
}

_ktrace_offer_pids() {
    local folders=(/proc/[0-9]*)
    _ktrace_offer -W "${folders[*]#/proc/}"
}

_ktrace_offer_no_file() {
    compopt +o default +o bashdefault 2>/dev/null
}

# Sets the caller's word, and the option before it. Bash splits --view=idle into three words.
_ktrace_split() {
    word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
    COMPREPLY=()
    if [ "$word" = = ]; then
        word=
    elif [ "$option" = = ]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi
}

_ktrace_report() {
    local word option
    _ktrace_split
    case $option in
    --view)
        _ktrace_offer -W 'summary kernels launches calls blocked streams idle processes memory
            ranges sites waves lines'
        _ktrace_offer_no_file
        ;;
    --format)
        _ktrace_offer -W 'text json csv html perfetto sqlite'
        _ktrace_offer_no_file
        ;;
    --explain | --fail-if | --from | --to | --kernel | --range | --stream | --device | --pid)
        _ktrace_offer_no_file
        ;;
    *) [[ $word != -* ]] || _ktrace_offer_options "${1/#\~/$HOME}" ;;
    esac
}

# Prints the position of the command that `ktrace run` is to start, if the cursor has reached it.
_ktrace_find_command() {
    local at
    for ((at = 2; at <= COMP_CWORD; at++)); do
        case ${COMP_WORDS[at]} in
        --) ((at == COMP_CWORD)) || echo $((at + 1)) && return ;;
        -o | --output | --delay | --duration | --capture | --graphs | --max-size | --min-free | --cupti)
            [ "${COMP_WORDS[++at]-}" != = ] || ((++at))
            ;;
        -*) ;;
        *) echo "$at" && return ;;
        esac
    done
}

_ktrace() {
    local word option start='' program=${1/#\~/$HOME} command=${COMP_WORDS[1]}
    _ktrace_split
    [ "$command" != run ] || start=$(_ktrace_find_command)
    if ((COMP_CWORD == 1)) && [[ $word == -* ]]; then
        _ktrace_offer_options "$program"
    elif ((COMP_CWORD == 1)); then
        _ktrace_offer -W 'run attach top'
    elif [ -n "$start" ] && declare -F _command_offset >/dev/null; then
        _command_offset "$start"
    elif [ -n "$start" ]; then
        ((start != COMP_CWORD)) || _ktrace_offer -c
    else
        case $option in
        -o | --output | --cupti) ;;
        --capture) _ktrace_offer -W cuda-profiler ;;
        --graphs) _ktrace_offer -W 'nodes whole' ;;
        --delay | --duration | --max-size | --min-free) _ktrace_offer_no_file ;;
        *)
            case $command,$word in
            run,-* | attach,-* | top,-*) _ktrace_offer_options "$program" "$command" ;;
            attach,* | top,[0-9]*) _ktrace_offer_pids ;;
            esac
            ;;
        esac
    fi
}

complete -o default -o bashdefault -F _ktrace ktrace
complete -o default -o bashdefault -F _ktrace_report ktrace-report
