#include "report/view.h"

const struct kt_view kt_html_view = {.name = "html"};
