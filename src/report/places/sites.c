#include "report/view.h"

const struct kt_view kt_sites_view = {.name = "sites"};
