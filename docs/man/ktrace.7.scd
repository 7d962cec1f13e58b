ktrace(7)

# NAME

ktrace - the CUDA tracer libktrace.so, and its variables

# SYNOPSIS

*LD_PRELOAD=libktrace.so* [*KTRACE\_*_NAME_=_VALUE_...] _COMMAND_

# DESCRIPTION

The tracer records the CUDA calls, kernels, copies and memsets of a program and its
children into _trace.bin_, for *ktrace-report*(1). The file is written as the program runs,
so a job that crashes, hangs or is killed still leaves one. An earlier trace moves to a
numbered name.

It needs CUDA 12.1 to 13.x, and that toolkit's CUPTI library. A process that never uses
CUDA is left alone. If the tracer fails, it warns once and the program runs on.

# ENVIRONMENT

The variables are read when a process starts the CUDA driver. One that makes no sense gets
a warning, and that process is not traced.

A _SIZE_ is written 500M, 1.5G or 2GiB. A _TIME_ is written 200ms, 1.5s or 2min, and a bare
number is in seconds.

*KTRACE_OUTPUT*=_FILE_
	The trace, or a folder for it. %h is the host, %p the pid, %q{_VAR_} a variable and %%
	a percent sign.

*KTRACE_QUIET*=1
	Leave out the closing line, but not warnings.

*KTRACE_MAX_SIZE*=_SIZE_
	Keep only about this much of the newest data. At least 64K.

*KTRACE_MIN_FREE*=_SIZE_
	Stop when less than this is free on the disk.

*KTRACE_DELAY*=_TIME_
	Start this long after the process did.

*KTRACE_DURATION*=_TIME_
	End each recording after this long.

*KTRACE_CAPTURE*=cuda-profiler
	Record from each cudaProfilerStart to the next cudaProfilerStop.

*KTRACE_STANDBY*=1
	Record nothing, and load no CUPTI, until *ktrace-attach*(1) asks.

*KTRACE_GRAPHS*=nodes|whole
	Time each node of a CUDA graph, which is the default, or each launch of it as a whole.

*KTRACE_SAMPLE*=1
	Sample where the time goes inside kernels, for the *lines* view.

*KTRACE_CUPTI*=_FILE_
	The libcupti.so to use, if the program loads none.

*KTRACE_JOB*=_NAME_
	Processes with one value share a trace. By default the first process names the job, after
	its Open MPI namespace or Slurm step if it has one.

Only one of *KTRACE_DELAY*, *KTRACE_CAPTURE* and *KTRACE_STANDBY* can be set. *KTRACE_SAMPLE*
does not go with the last.

# SEE ALSO

*ktrace*(1), *ktrace-run*(1), *ktrace-report*(1)
