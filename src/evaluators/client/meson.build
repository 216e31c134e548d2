service_sources += files('ask.c', 'attempt_id.c', 'clients.c', 'job_handle.c', 'tell.c')
