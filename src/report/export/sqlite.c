#include "report/view.h"

const struct kt_view kt_sqlite_view = {.name = "sqlite"};
