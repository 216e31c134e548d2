service_dependencies += dependency('libmicrohttpd', version: '>=0.9.75')
service_sources += custom_target(
  input: files('../../schema/openapi.json'),
  output: 'api_description.c',
  command: embed,
)
service_sources += files(
  'client_routes.c',
  'comparison_routes.c',
  'connection_table.c',
  'continuation.c',
  'dataset_routes.c',
  'dispatch.c',
  'event_routes.c',
  'job_filter.c',
  'job_routes.c',
  'listener.c',
  'query.c',
  'reply.c',
  'reply_stream.c',
  'request.c',
  'request_metrics.c',
  'routes.c',
  'server.c',
  'site_routes.c',
  'submission.c',
  'sweep_routes.c',
  'unit_routes.c',
)
