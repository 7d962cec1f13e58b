#include "report/html/overview.h"

#include "analysis/must.h"

enum { MOST_BINS = 1 << 13, FEWEST_BINS = 1 << 4, MOST_VALUES = 1 << 20 };

/* Joins the bins in pairs, and leaves room for `bins`. */
static void widen(struct kt_overview *overview, size_t bins)
{
    for (size_t i = 0; i < overview->series.count; i++) {
        double *narrow = overview->series.items[i]->changes;
        double *wide = kt_allocate((bins + 1) * sizeof *wide);
        for (size_t bin = 0; bin <= overview->bins; bin++) {
            wide[bin / 2] += bin % 2 ? narrow[bin] : 2 * narrow[bin];
            if (bin % 2)
                wide[bin / 2 + 1] += narrow[bin];
        }
        overview->series.items[i]->changes = wide;
        free(narrow);
    }
    overview->shift++;
    overview->bins = bins;
    overview->used_bins = (overview->used_bins + 1) / 2;
}

static void enlist(struct kt_overview *overview, struct kt_series *series)
{
    if (!overview->bins)
        overview->bins = MOST_BINS;
    if (overview->series.count * overview->bins >= MOST_VALUES && overview->bins > FEWEST_BINS)
        widen(overview, overview->bins / 2);
    series->changes = kt_allocate((overview->bins + 1) * sizeof *series->changes);
    kt_must(KT_PUSH(overview->series, series));
}

static void step(double *changes, unsigned shift, int64_t at_ns, double by)
{
    int64_t width_ns = (int64_t)1 << shift, into_ns = at_ns & (width_ns - 1);
    changes[at_ns >> shift] += by * (double)(width_ns - into_ns);
    changes[(at_ns >> shift) + 1] += by * (double)into_ns;
}

void kt_overview_add(struct kt_overview *overview, struct kt_series *series, int64_t start_ns,
                     int64_t end_ns)
{
    start_ns = kt_max(start_ns, overview->from_ns);
    end_ns = kt_min(end_ns, overview->to_ns);
    if (end_ns <= start_ns)
        return;
    if (!series->changes)
        enlist(overview, series);
    start_ns -= overview->from_ns;
    end_ns -= overview->from_ns;
    if ((size_t)(end_ns >> overview->shift) >= overview->used_bins) {
        while ((size_t)(end_ns >> overview->shift) >= overview->bins)
            widen(overview, overview->bins);
        overview->used_bins = (size_t)(end_ns >> overview->shift) + 1;
    }
    step(series->changes, overview->shift, start_ns, 1);
    step(series->changes, overview->shift, end_ns, -1);
}

void kt_overview_release(struct kt_overview *overview)
{
    for (size_t i = 0; i < overview->series.count; i++)
        free(overview->series.items[i]->changes);
    free((void *)overview->series.items);
}
