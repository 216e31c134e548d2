engine_sources += files(
  'batch.c',
  'context.c',
  'device.c',
  'device_stage.c',
  'devices.c',
  'offer.c',
  'session.c',
)
engine_sources += custom_target(
  input: 'known_answers.cl',
  output: 'known_answer_source.c',
  command: embed,
)
