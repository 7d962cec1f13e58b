#include "report/view.h"

const struct kt_view kt_perfetto_view = {.name = "perfetto"};
