if not cuda_headers.found()
  subdir_done()
endif

standin_dependencies = [
  cuda_headers,
  dependency('threads'),
  cc.find_library('dl'),
  # LeakSanitizer crashes on the thread-local data of a library that was loaded later.
  declare_dependency(compile_args: '-ftls-model=initial-exec'),
]

standin_driver = shared_library(
  'cuda',
  'driver.c',
  'driver_devices.c',
  soversion: 1,
  dependencies: standin_dependencies,
)

# Like the real one, it calls its own functions and not those that libktrace.so interposes.
standin_cupti = shared_library(
  'cupti',
  'cupti_activity.c',
  'cupti_callbacks.c',
  'cupti_sampling.c',
  soversion: 13,
  dependencies: standin_dependencies,
  link_with: standin_driver,
  link_args: '-Wl,-Bsymbolic',
)

shared_library(
  'profiler',
  'profiler.c',
  dependencies: standin_dependencies,
  link_with: standin_cupti,
)

executable(
  'app',
  'app.c',
  'app_cuda.c',
  'app_sampling.c',
  'app_trouble.c',
  dependencies: standin_dependencies,
  link_with: standin_driver,
  export_dynamic: true,
  build_rpath: meson.current_build_dir(), # A setgid copy cannot use $ORIGIN.
)
