#include "report/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

enum { PATIENCE_MS = 500, REDRAW_MS = 100, BAR_WIDTH = 20 };

static struct {
    bool is_enabled, is_drawn;
    const char *stage;
    int64_t next_ms;
} bar;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void kt_progress_enable(void)
{
    const char *terminal = getenv("TERM");
    bar.is_enabled = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    bar.next_ms = now_ms() + PATIENCE_MS;
    if (bar.is_enabled)
        kt_file_on_progress = kt_progress_show;
}

void kt_progress_begin(const char *stage)
{
    bar.stage = bar.is_enabled ? stage : nullptr;
}

void kt_progress_show(uint64_t done, uint64_t total)
{
    if (!bar.stage || now_ms() < bar.next_ms)
        return;
    bar.next_ms = now_ms() + REDRAW_MS;
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground >= 0 && foreground != getpgrp())
        return;
    const int percent = done < total ? (int)(100.0 * (double)done / (double)total) : 99;
    char cells[BAR_WIDTH + 1] = "";
    memset(cells, '#', (size_t)(percent * BAR_WIDTH / 100));
    /* The cursor rests at the left, so that whatever comes next writes over the bar. */
    fprintf(stderr, "%s [%-*s] %d%%\033[K\r", bar.stage, BAR_WIDTH, cells, percent);
    bar.is_drawn = true;
}

void kt_progress_end(void)
{
    if (bar.is_drawn)
        fputs("\033[K", stderr);
    bar.is_drawn = false;
    bar.stage = nullptr;
}
