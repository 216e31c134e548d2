cjson = dependency('libcjson')
json_sources = files(
  'job_json.c',
  'params_json.c',
  'plan_json.c',
  'reader.c',
  'result_json.c',
  'sensitivity_json.c',
  'spec_reader.c',
  'spec_writer.c',
  'strictness.c',
  'syntax_error.c',
  'transform_json.c',
  'tree.c',
  'units_json.c',
  'writer.c',
)
