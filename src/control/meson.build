# The tracer links this one too.
protocol_source = files('protocol.c')

control_sources = protocol_source + files(
  'hijack.c',
  'hold.c',
  'image.c',
  'injection.c',
  'proc.c',
  'refusals.c',
  'safe_point.c',
)
if host_machine.cpu_family() == 'x86_64'
  control_sources += files('frame_x86_64.c', 'stop.c', 'stub_x86_64.S')
endif
