ktrace-attach(1)

# NAME

ktrace-attach - trace a CUDA program that is running already

# SYNOPSIS

*ktrace attach* [_OPTION_...] _PID_

# DESCRIPTION

Records the process until Ctrl-C, SIGTERM, the duration or its end. Then it detaches, and
prints the summary on standard output. The program runs on, even if *ktrace* is killed.

The first attach needs x86-64 and the right to use *ptrace*(2) on the process. Neither is
needed for a program that was started with *ktrace run --standby*.

A process that is stopped, statically linked, or under a debugger or another profiler is
refused, with the reason.

# OPTIONS

*--duration* _TIME_
	Detach after this long, such as 10s or 500ms. A bare number is in seconds.

*-c*, *--children*
	Also record each descendant that has loaded CUDA by now, into the same trace.

*-o*, *--output* _FILE_
	The trace, by default _trace.bin_. It is named as by *KTRACE_OUTPUT*, and %p is _PID_.

# ENVIRONMENT

*KTRACE_OUTPUT*, *KTRACE_MIN_FREE* and *KTRACE_CUPTI* are read from the environment of this
command, not the program's. See *ktrace*(7).

# EXIT STATUS

0, or 2 for bad usage or a refusal.

# EXAMPLES

All ranks that one torchrun started:

```
ktrace attach --children --duration 10s 4242
```

# SEE ALSO

*ktrace*(1), *ktrace-top*(1), *ktrace-report*(1), *ktrace*(7)
