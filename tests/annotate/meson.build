if not cuda_headers.found()
  subdir_done()
endif

annotate_dependencies = declare_dependency(
  dependencies: standin_dependencies,
  link_with: standin_driver,
  include_directories: include_directories('../standin'),
  compile_args: ['-g', '-fomit-frame-pointer', '-fno-optimize-sibling-calls'],
  link_args: '-Wl,--build-id',
)

shared_library('block', 'block.c', dependencies: annotate_dependencies)
shared_library('old_loader', 'old_loader.c')
shared_library('slow_loader', 'slow_loader.c', dependencies: cc.find_library('dl'))
executable('sites', 'sites.c', dependencies: annotate_dependencies, export_dynamic: true)
if has_nvtx
  executable('remarks', 'remarks.c', dependencies: annotate_dependencies)
endif
