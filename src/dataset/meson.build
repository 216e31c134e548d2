libcsv = cc.find_library('csv', has_headers: 'csv.h')
dataset_sources = files(
  'csv_header.c',
  'csv_import.c',
  'csv_layout.c',
  'csv_number.c',
  'csv_options.c',
  'csv_records.c',
  'csv_sample.c',
  'dataset.c',
  'parse_double.cc',
)
service_dependencies += libcsv
service_sources += dataset_sources
