#include "report/view.h"

const struct kt_view kt_waves_view = {.name = "waves"};
