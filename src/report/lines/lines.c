#include "report/view.h"

const struct kt_view kt_lines_view = {.name = "lines"};
