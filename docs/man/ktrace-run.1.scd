ktrace-run(1)

# NAME

ktrace-run - trace a CUDA program and print its summary

# SYNOPSIS

*ktrace run* [_OPTION_...] \-- _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Runs _COMMAND_ with the tracer preloaded, records it and its children into one trace, and
prints the summary on standard error. Signals go on to the command.

# OPTIONS

Each option sets the variable of its name, which *ktrace*(7) describes: *--max-size* sets
*KTRACE_MAX_SIZE*. A bad value is refused before the command starts.

*-o*, *--output* _FILE_
	The trace, by default _trace.bin_.

*-q*, *--quiet*
	Print nothing but warnings.

*--delay* _TIME_
	Start recording late.

*--duration* _TIME_
	Stop recording after this long. The command runs on.

*--capture* cuda-profiler
	Record only between cudaProfilerStart and cudaProfilerStop.

*--standby*
	Record nothing until *ktrace-attach*(1) asks.

*--graphs* whole
	Time each CUDA graph as one kernel, which costs far less.

*--sample*
	Sample where the time goes inside kernels, for the *lines* view.

*--max-size* _SIZE_
	Keep only the newest part of the trace.

*--min-free* _SIZE_
	Stop when the disk has only this much left.

*--cupti* _FILE_
	The libcupti.so to use, if the command loads none.

# EXIT STATUS

That of the command, or its fatal signal. It is 127 if there is no such command, 126 if it
cannot be run, and 2 for bad usage.

# EXAMPLES

Ten seconds of a training run, after its warm-up:

```
ktrace run --delay 30s --duration 10s -- python train.py
```

# SEE ALSO

*ktrace*(1), *ktrace-report*(1), *ktrace*(7)
