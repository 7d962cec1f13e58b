#include "report/view.h"

const struct kt_view kt_ranges_view = {.name = "ranges"};
