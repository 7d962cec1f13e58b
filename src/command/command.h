#ifndef KT_COMMAND_H
#define KT_COMMAND_H

#include <argp.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include "ktrace/error.h"

/* The subcommands of `ktrace`. Each gets its own arguments, with argv[0] as "ktrace NAME", and
 * returns the exit status: 2 for bad usage or a refusal. Say those with kt_terminal_complain. */
int kt_command_run(int argc, char **argv);
int kt_command_attach(int argc, char **argv);
int kt_command_top(int argc, char **argv);

/* Finds the libktrace.so that belongs to this command, built or installed. Returns 0, or -1 with
 * *err filled. */
int kt_command_find_library(char path[PATH_MAX], struct kt_error *err);

/* For an option such as --duration, in which a bare number is seconds, as in nsys. On a bad time,
 * says why and exits with status 2. */
int64_t kt_command_parse_time(const char *option, const char *text);

/* Prints the summary of these traces. Returns 0, or -1 with *err filled. */
int kt_command_summarise(const char *const *paths, size_t count, FILE *file, struct kt_error *err);

#endif /* KT_COMMAND_H */
