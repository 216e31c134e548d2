service_dependencies += dependency('libcurl', version: '>=7.88')
service_sources += files(
  'calls.c',
  'dispatcher.c',
  'endpoint.c',
  'handshake.c',
  'registry.c',
  'request.c',
  'reuse.c',
  'simulators.c',
  'transfer.c',
  'umbridge.c',
  'wait_reason.c',
)
