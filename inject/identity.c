#include "identity.h"

#include <string.h>
#include <unistd.h>

#include "format/job.h"
#include "import/launch_variables.h"
#include "text.h"

enum { TEXT_BYTES = 4096 };

const char *kt_host_name(struct utsname *storage)
{
    return uname(storage) == 0 ? storage->nodename : "unknown";
}

uint64_t kt_host_id(void)
{
    char boot[64];
    kt_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    return kt_hash_text(kt_host_name(&(struct utsname){}), kt_hash_text(boot, 0));
}

static const char *read_command(void)
{
    static char command[TEXT_BYTES];
    size_t length = kt_read_text("/proc/self/cmdline", command, sizeof command);
    while (length && !command[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!command[i])
            command[i] = ' ';
    return command;
}

static const char *read_launch_variables(void)
{
    static char lines[TEXT_BYTES];
    size_t length = 0;
    lines[0] = '\0';
    for (const char *const *name = kt_launch_variables; *name; name++) {
        const char *value = kt_variable(*name);
        if (value)
            kt_format(lines + length, sizeof lines - length, "%s=%s\n", *name, value);
        length += strlen(lines + length);
    }
    return lines;
}

void kt_describe_process(struct kt_process *process)
{
    static struct utsname system;
    process->recorder = "ktrace";
    process->host = kt_host_name(&system);
    process->command = read_command();
    process->environment = read_launch_variables();
    process->pid = (uint32_t)getpid();
    for (const char *const *name = kt_rank_variables; *name && process->rank == KT_UNKNOWN; name++)
        process->rank = kt_variable_number(*name);
}
