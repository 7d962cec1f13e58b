ktrace-top(1)

# NAME

ktrace-top - watch what a CUDA program does on the GPU

# SYNOPSIS

*ktrace top* [_OPTION_...] _PID_|_TRACE_

# DESCRIPTION

Shows the last one to two seconds of a job: how busy the GPU is, the rate of launches, the
verdict, the deepest queues and the top kernels. *q* or Ctrl-C quits. Into a pipe it prints
a line a second.

Given a process that is being traced, it follows that trace. It attaches to any other as
*ktrace-attach*(1) does, recording into *TMPDIR*; on quitting it detaches and removes that
file. For a trace whose name is a number, write ./_NAME_.

# OPTIONS

*-c*, *--children*
	Watch the process's descendants too.

# SEE ALSO

*ktrace*(1), *ktrace-attach*(1), *ktrace-report*(1)
