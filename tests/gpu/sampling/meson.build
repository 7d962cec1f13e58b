foreach name, options : {
  'sampled': ['-lineinfo', '-lcuda'],
  'with-lines.fatbin': ['-fatbin', '-lineinfo'],
  'without-lines.fatbin': ['-fatbin'],
}
  custom_target(
    name,
    input: 'sampled.cu',
    output: name,
    command: [nvcc_command, options],
    depend_files: workload_header,
    build_by_default: true,
  )
endforeach
