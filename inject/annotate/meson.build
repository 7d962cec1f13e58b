has_nvtx = cc.has_header('nvtx3/nvToolsExt.h', dependencies: cuda_headers)
summary('NVTX ranges', has_nvtx ? 'recorded' : 'left out: the CUDA headers lack nvtx3/nvToolsExt.h')

recorder_sources += files(
  'annotations.c',
  'labels.c',
  'modules.c',
  'native.c',
  'open_ranges.c',
  'pen.c',
  'python.c',
  'stacks.c',
)
if has_nvtx
  recorder_sources += files('nvtx.c', 'ranges.c', 'registry.c')
endif

# The unwinder is static, since the program may have no libgcc_s.
tracer_dependencies += declare_dependency(
  compile_args: '-DKT_HAS_NVTX=@0@'.format(has_nvtx.to_int()),
  link_args: '-static-libgcc',
)
