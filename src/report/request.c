/* Which view serves a request. */

#include <string.h>

#include "report/view.h"

const struct kt_view kt_silent_view = {"silent", .needs = KT_NEEDS_STATS};

static const struct kt_view *const views[] = {
    &kt_summary_view, &kt_kernels_view, &kt_launches_view,  &kt_calls_view,  &kt_blocked_view,
    &kt_streams_view, &kt_idle_view,    &kt_processes_view, &kt_memory_view, &kt_ranges_view,
    &kt_sites_view,   &kt_waves_view,   &kt_lines_view,
};

const char *kt_view_name(size_t index)
{
    return index < KT_COUNT(views) ? views[index]->name : nullptr;
}

const struct kt_view *kt_view_find(const char *name)
{
    for (size_t i = 0; i < KT_COUNT(views); i++)
        if (strcasecmp(views[i]->name, name) == 0)
            return views[i];
    return nullptr;
}

struct kt_request kt_request_for(const char *const *paths, size_t count)
{
    return (struct kt_request){.paths = paths,
                               .path_count = count,
                               .view = &kt_summary_view,
                               .filter = KT_FILTER_ALL,
                               .explain = KT_UNKNOWN64};
}

const struct kt_view *kt_request_view(const struct kt_request *request)
{
    static const struct kt_view *const whole[] = {&kt_html_view, &kt_perfetto_view,
                                                  &kt_sqlite_view};
    if (request->format >= KT_FORMAT_HTML)
        return whole[request->format - KT_FORMAT_HTML];
    if (request->explain == KT_UNKNOWN64)
        return request->view;
    return request->format == KT_FORMAT_TEXT ? &kt_story_view : &kt_launches_view;
}

const char *kt_view_refuse(const struct kt_view *view, const struct kt_filter *filter)
{
    if (view->refuses & KT_BY_TIME && (filter->from_ns || filter->to_ns != INT64_MAX))
        return filter->from_ns ? "--from" : "--to";
    if (view->refuses & KT_BY_KERNEL && filter->kernels.count)
        return "--kernel";
    if (view->refuses & KT_BY_STREAM && filter->streams.ids.count)
        return "--stream";
    return view->refuses & KT_BY_RANGE && filter->ranges.count ? "--range" : nullptr;
}
