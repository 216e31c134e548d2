service_sources += files('broker.c', 'call_table.c', 'evaluation_cursor.c', 'input_json.c', 'usage.c')
