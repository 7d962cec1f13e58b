ktrace(1)

# NAME

ktrace - record when each CUDA kernel was launched and when it ran

# SYNOPSIS

*ktrace run* [_OPTION_...] \-- _COMMAND_ [_ARGUMENT_...]

*ktrace attach* [_OPTION_...] _PID_

*ktrace top* [_OPTION_...] _PID_|_TRACE_

# DESCRIPTION

ktrace traces an unmodified CUDA program. It names the cause of every late kernel,
blocked call and idle gap, and says what to change.

*run*
	Trace a command, and print the summary. See *ktrace-run*(1).

*attach*
	Trace a process that is running already. See *ktrace-attach*(1).

*top*
	Watch a process or a growing trace. See *ktrace-top*(1).

*ktrace-report*(1) reads the traces, and needs no GPU. *ktrace*(7) describes the tracer,
which also works without this command.

# OPTIONS

*-?*, *--help*, *--usage*
	Print the help, or only the usage. Each command has its own.

*-V*, *--version*
	Print the version.

# SEE ALSO

*ktrace-run*(1), *ktrace-attach*(1), *ktrace-top*(1), *ktrace-report*(1), *ktrace*(7)

The full manual is in _share/doc/ktrace_, under the prefix of the installation.
