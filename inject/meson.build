# Defines cuda_headers, cuda_roots, cupti_folder and job_sources for other folders too.
fs = import('fs')

job_sources = files('../src/format/job.c')

if get_option('cuda') == 'auto'
  toolkits = run_command('find-toolkit', check: true).stdout().strip().split('\n')
else
  toolkits = get_option('cuda') == 'none' ? [] : [get_option('cuda')]
endif

# Where a toolkit keeps its parts: NVIDIA's installer, conda, wheels of CUDA 13, wheels of CUDA 12.
arch = host_machine.cpu_family()
toolkit_parts = [
  '',
  'extras/CUPTI',
  'targets' / (arch == 'aarch64' ? 'sbsa' : arch) + '-linux',
  'cu13',
  'cuda_cupti',
  'cuda_runtime',
  'cuda_nvcc',
  'nvtx',
]

cuda_headers = dependency('', required: false)
cuda_roots = []
cupti_folder = ''
foreach toolkit : toolkits
  roots = []
  flags = []
  foreach part : toolkit_parts
    if fs.is_dir(toolkit / part / 'include')
      roots += toolkit / part
      # -isystem would move /usr/include ahead of the compiler's own headers.
      flags += toolkit == '/usr' ? [] : '-isystem' + toolkit / part / 'include'
    endif
  endforeach
  if roots.length() > 0 and cc.compiles(
    '''
    #include <cupti.h>
    _Static_assert(CUDA_VERSION >= 12010, "too old");
    ''',
    args: flags,
    name: 'CUDA 12.1 or later with CUPTI in ' + toolkit,
  )
    cuda_headers = declare_dependency(compile_args: flags)
    cuda_roots = roots
    break
  endif
endforeach

foreach root : cuda_roots
  foreach file : ['lib/libcupti.so.12', 'lib64/libcupti.so.12', 'lib/libcupti.so.13', 'lib64/libcupti.so.13']
    if get_option('remember_cupti') and fs.exists(root / file)
      cupti_folder = fs.parent(root / file)
    endif
  endforeach
endforeach

if not cuda_headers.found()
  if get_option('cuda') not in ['auto', 'none']
    error(get_option('cuda'), 'lacks the headers cuda.h and cupti.h of CUDA 12.1 or later.')
  endif
  summary('libktrace.so', 'left out: it needs CUDA 12.1 or later with CUPTI (-Dcuda=FOLDER)')
  subdir_done()
endif
summary('libktrace.so', 'built with the CUDA headers in ' + ', '.join(cuda_roots))

# Static, so that the program's own zstd, of whatever version, neither meets nor replaces it.
tracer_dependencies = [
  cuda_headers,
  format_writer,
  xxhash,
  dependency('libzstd', static: true),
  dependency('threads'),
  cc.find_library('dl'),
]

# dlsym.c says why it is built apart.
dlsym_hook = static_library(
  'ktrace-dlsym',
  'preload/dlsym.c',
  c_args: ['-O2', '-fno-sanitize=all', '-fno-profile-arcs', '-fno-stack-protector', '-fno-lto'],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

recorder_sources = job_sources + files(
  'activity.c',
  'apis.c',
  'buffers.c',
  'call_log.c',
  'calls.c',
  'claim.c',
  'clock.c',
  'correlation.c',
  'cuda_library.c',
  'drops.c',
  'fit.c',
  'identity.c',
  'message.c',
  'quiet.c',
  'recorder.c',
  'records.c',
  'requests.c',
  'session.c',
  'settings.c',
  'streams.c',
  'subscriber.c',
  'symbols.c',
  'text.c',
  'trace_file.c',
  'worker.c',
  '../src/base/duration.c',
  '../src/base/fail.c',
)

subdir('annotate')
subdir('attach')
subdir('sampling')

libktrace = shared_library(
  'ktrace',
  recorder_sources + listener_sources,
  files('preload/endings.c', 'preload/preload.c', 'preload/profilers.c'),
  c_args: '-DKT_CUPTI_FOLDER="@0@"'.format(cupti_folder),
  dependencies: tracer_dependencies,
  link_whole: dlsym_hook,
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'libktrace.map',
    '-Wl,-z,nodelete,-z,now,-Bsymbolic-functions,--gc-sections',
    listener_link_args,
  ],
  link_depends: 'libktrace.map',
  gnu_symbol_visibility: 'hidden',
  install: true,
)
