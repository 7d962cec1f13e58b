ktrace-report(1)

# NAME

ktrace-report - say when each CUDA kernel really ran, and why not sooner

# SYNOPSIS

*ktrace-report* [_OPTION_...] [_TRACE_...]

*ktrace-report* [_OPTION_...] *--diff* _BEFORE_ _AFTER_

# DESCRIPTION

A _TRACE_ is a ktrace file, an Nsight Systems SQLite export, a PyTorch JSON trace, a folder
of them, or - for standard input. The default is _trace.bin_. Several are merged into one
report. No GPU and no CUDA are needed.

# OPTIONS

*--view* _VIEW_
	What to show. See *VIEWS*.

*--format* _FORMAT_
	How to write it. See *FORMATS*.

*-o*, *--output* _FILE_
	Write to _FILE_, not to standard output. A ktrace file or an input is never overwritten.

*--explain* _ID_
	Tell the story of the call with this correlation id, and of the work that it started.

*--diff*
	Compare two traces by kernel and by cause, largest change first, with noise kept apart.

*--fail-if* _CONDITION_
	Exit with status 1 if the condition holds. It compares a total, such as *idle*, or the
	cost of a cause, such as *sync*, with a time, a count or a share of the run. With
	*--diff*, *diff.*_NAME_ is its growth, and *regressions* counts real changes for the
	worse. An incomplete trace fails. May be repeated.

## Filters

They choose among results after the causes are found. One that a view cannot honour is
refused.

*--from* _TIME_, *--to* _TIME_
	Only what overlaps this span. Times count from the trace's start, and need a unit: ns,
	us, ms, s, min or h.

*--kernel* _TEXT_
	Only kernels whose demangled name holds _TEXT_. May be repeated.

*--range* _NAME_
	Only work launched in this NVTX range. Give its whole name, with or without
	_DOMAIN_: before it; \* stands for any text. May be repeated.

*--stream* _LIST_, *--device* _LIST_, *--pid* _LIST_
	Only these numbers, such as 7,13.

# VIEWS

*summary*
	The verdict, the findings and the top kernels. This is the default.

*kernels*
	For each kernel name: its count, run time, call time and delay.

*launches*
	Each kernel, with its call, its shape and the causes of its delay.

*calls*
	For each API function: its count, times, errors and blocked time.

*blocked*
	Each slow call, and what blocked it.

*streams*
	For each stream: its work and the depth of its queue.

*idle*
	Each gap on a GPU, and what the host was doing.

*processes*
	For each process: its rank, host, totals and ending.

*memory*
	Device memory over time, its peak, and the largest allocations.

*ranges*
	For each NVTX range: host, GPU and idle time, and its slow instances.

*sites*
	The lines of the program whose calls blocked, ranked.

*waves*
	For each kernel and launch shape: blocks per SM, occupancy and waves.

*lines*
	Where the time goes inside kernels, for a trace from *ktrace run --sample*.

# FORMATS

*text*
	A view's main columns. This is the default.

*json*, *csv*
	All of a view's columns, with whole names and integer nanoseconds.

*html*
	The findings, a timeline and the tables, in one file that works offline.

*perfetto*
	The whole trace for Perfetto, with flows from calls to kernels and the causes as
	arguments.

*sqlite*
	The whole trace in the tables of Nsight Systems, for *nsys stats* and SQL, with the
	causes in further tables.

The last two are binary, and are not written to a terminal.

# ENVIRONMENT

*COLUMNS*
	The width of text.

*TMPDIR*
	The folder for temporary files, as for standard input and for other profilers' traces.

*KTRACE_DEBUG_PATH*
	Further folders, with colons between them, in which to look for the traced program's
	binaries and their debug information.

The output is never coloured, so it conforms to *NO_COLOR* whether or not that is set.

# EXIT STATUS

0 for a report, also of a trace that was cut short; 1 for a failed *--fail-if*; 2 for bad
usage, a file that cannot be read, or output that cannot be written.

# EXAMPLES

```
ktrace-report --view launches --kernel gemm --format csv
ktrace-report --format perfetto --from 2s --to 3s -o step.pftrace
ktrace-report --diff before.bin after.bin --fail-if 'regressions>0'
ktrace-report --fail-if 'idle>10%'
```

# SEE ALSO

*ktrace*(1), *ktrace*(7)

The full manual is in _share/doc/ktrace_, under the prefix of the installation.
