#include "terminal/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, MICROSECONDS_BETWEEN_DRAWS = 200 * 1000 };

cli_progress cli_progress_start(size_t part, size_t parts)
{
    return (cli_progress){.started = g_get_monotonic_time(), .part = part, .parts = parts, .unit = "calls"};
}

static void print_time_left(double seconds)
{
    const long s = lround(seconds);
    if (s < 60)
        fprintf(stderr, ", %ld s left", s);
    else if (s < 3600)
        fprintf(stderr, ", %ld min %02ld s left", s / 60, s % 60);
    else
        fprintf(stderr, ", %ld h %02ld min left", s / 3600, s / 60 % 60);
}

int cli_progress_update(void *context, const pel_progress *progress)
{
    cli_progress *bar = context;
    const int64_t now = g_get_monotonic_time();
    const size_t calls = progress->calls, total = progress->total_calls;
    if (total && !bar->sampling_started)
        bar->sampling_started = calls ? bar->started : now;
    if (calls != bar->calls) {
        bar->calls = calls;
        bar->called = now;
    }
    if (now - MAX(bar->drawn, bar->started) < MICROSECONDS_BETWEEN_DRAWS || !isatty(STDERR_FILENO))
        return 0;
    bar->drawn = now;

    const double done =
        ((double)bar->part + (total ? (double)calls / (double)total : 0)) / (double)bar->parts;
    char cells[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        cells[i] = i + 1 <= done * BAR_WIDTH ? '#' : '-';
    fprintf(stderr, "\r[%s] ", cells);
    if (bar->parts > 1)
        fprintf(stderr, "page %zu of %zu, ", bar->part + 1, bar->parts);
    if (total)
        fprintf(stderr, "%zu of %zu %s", calls, total, bar->unit);
    else
        fputs("analysing", stderr);
    if (total && calls > bar->head_start) {
        const double per_call =
            (double)(bar->called - bar->sampling_started) / (double)(calls - bar->head_start);
        const double calls_left = (1 - done) * (double)(bar->parts * total);
        print_time_left(fmax(calls_left * per_call - (double)(now - bar->called), 0) / G_USEC_PER_SEC);
    }
    fputs("\033[K", stderr);
    return 0;
}

void cli_progress_end(cli_progress *bar)
{
    if (bar->drawn)
        fputs("\r\033[K", stderr);
}
