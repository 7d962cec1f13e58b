plant_headers = [workload_header, files('frame.cuh', 'plant.cuh')]

far_modules = []
foreach module : ['0', '1', '2', '3']
  far_modules += custom_target(
    'far' + module,
    input: 'far.cu',
    output: 'far@0@.o'.format(module),
    command: nvcc_command + ['-c', '-DMODULE=' + module, '-Xfatbin=-compress-all'],
    depend_files: plant_headers,
  )
endforeach

custom_target(
  'planted',
  input: ['host.cu', 'launches.cu', 'ordering.cu', 'plant.cu', 'questions.cu', 'resources.cu']
  + ['tracer.cu', far_modules],
  output: 'planted',
  command: nvcc_command + ['-ldl', '-lpthread', '-Xlinker=--export-dynamic'],
  depend_files: plant_headers,
  build_by_default: true,
)
