// The state of the HTTP server, shared by the files of this directory. A request passes through
// dispatch.c, a handler from routes.h, and reply.c.
#pragma once

#include <microhttpd.h>
#include <pthread.h>

#include "http/connection_table.h"
#include "http/request_metrics.h"
#include "http/server.h"

struct Server {
    // From the configuration.
    const char *address, *certificate_file, *key_file;
    bool is_behind_proxy;
    unsigned thread_count, max_connection_count, request_timeout_seconds;

    int listen_fd;
    char *url, *certificate_pem, *key_pem;
    Service *service;
    ConnectionTable *connections;
    struct MHD_Daemon *daemon;
    // Read-locked around MHD_resume_connection, so that `daemon` outlives each such call.
    pthread_rwlock_t resume_lock;

    atomic_uint_fast64_t next_request_id;
    RequestMetrics metrics;
};
