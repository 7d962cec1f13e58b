nvcc_names = []
foreach root : cuda_roots
  nvcc_names += root / 'bin' / 'nvcc'
endforeach
nvcc = find_program(nvcc_names, 'nvcc', required: false)
if not (cuda_headers.found() and nvcc.found())
  message('No nvcc: the demo and the GPU suite\'s workloads are left out.')
  subdir_done()
endif

# nvcc refuses a host compiler that is newer than itself, as CUDA 13.0 does GCC 16.
host_compiler = ''
foreach name : ['g++', 'g++-15', 'g++-14', 'g++-13', 'g++-12', 'g++-11']
  if run_command(nvcc, '-ccbin', name, '-M', '-x', 'cu', '/dev/null', check: false).returncode() == 0
    host_compiler = name
    break
  endif
endforeach
if host_compiler == ''
  message('nvcc accepts none of the g++ here: the demo and the GPU suite\'s workloads are left out.')
  subdir_done()
endif

# Machine code for Hopper; other GPUs compile the PTX when the program starts.
nvcc_command = [
  nvcc,
  ['-ccbin', host_compiler, '-std=c++20'], # The newest standard that nvcc has.
  ['-O2', '-Xcompiler=-Wall', '-I' + meson.current_source_dir()],
  '-gencode=arch=compute_75,code=compute_75',
  '-gencode=arch=compute_90,code=[sm_90,compute_90]',
  ['-o', '@OUTPUT@', '@INPUT@'],
]
workload_header = files('workload.cuh')

custom_target(
  'demo',
  input: meson.project_source_root() / 'examples' / 'demo.cu',
  output: 'demo',
  command: nvcc_command,
  build_by_default: true,
)

toolkit = fs.parent(nvcc.full_path()) / '..'
shared_cudart = ['-cudart=shared', '-Xlinker=-rpath=@0@/lib64:@0@/lib'.format(toolkit)]
workloads = {
  'launches': ['launches.cu', '-lcuda'],
  'launches-shared-cudart': ['launches.cu', ['-lcuda', shared_cudart]],
  'launches-per-thread-stream': ['launches.cu', ['-lcuda', '-default-stream=per-thread']],
  'timing': ['timing.cu', []],
  'endings': ['endings.cu', '-Xlinker=--export-dynamic'],
  'jobs': ['jobs.cu', []],
  'load': ['load.cu', []],
  'gains': ['gains.cu', []],
  'attached': ['attached.cu', []],
  'waves': ['waves.cu', []],
}
if has_nvtx
  workloads += {'places': ['places.cu', ['-g', '-Xlinker=--build-id', '-ldl']]}
endif
foreach name, recipe : workloads
  custom_target(
    name,
    input: 'workloads' / recipe[0],
    output: name,
    command: [nvcc_command, recipe[1]],
    depend_files: [workload_header, 'workloads/facts.cuh'],
    build_by_default: true,
  )
endforeach

if cupti_folder != ''
  shared_module(
    'floor',
    'floor.c',
    dependencies: [cuda_headers, dependency('threads')],
    link_args: ['-L' + cupti_folder, '-l:libcupti.so.' + (fs.exists(cupti_folder / 'libcupti.so.13') ? '13' : '12')],
    build_rpath: cupti_folder,
  )
endif

subdir('causes')
subdir('sampling')
