// The HTTP client of the commands. It reports every failure itself, and keeps its exit status.
#pragma once

#include <stdio.h>

#include "cli/commands.h"
#include "json/tree.h"

// --server, --json and the other flags of every command that calls a daemon.
extern const GOptionEntry client_options[];

#define CLIENT_HELP                                                                                \
    "The daemon's address is $ESTIMAND_URL, and the token $ESTIMAND_TOKEN, unless a flag\n"        \
    "gives them.\n\n"

typedef struct Client Client;

// Returns a client for the daemon that the options or the environment name. If they are invalid,
// it reports that, and every request fails.
Client *client_new();

// Frees `client`.
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

// Returns the exit status of the first failure, or STATUS_OK.
ExitStatus client_get_status(const Client *client);

// The method is GET unless `is_post`, `is_delete` or `csv_file` is set.
typedef struct {
    const char *path; // absolute, with its query
    bool is_post;
    bool is_delete;
    const GString *body;
    FILE *csv_file;        // posted as it is read, so the request is not retried
    bool creates_job;      // it then gets an Idempotency-Key, which makes a retry safe
    bool accepts_conflict; // the problem document of a 409 is then a reply, and not a failure
    int retry_seconds;     // for how long a lost daemon is retried; 0 for the default
} ClientRequest;

// Sends `request`, and returns its JSON reply, which the caller owns; or null on a failure. Once
// the daemon has replied, or may have received a job, a lost connection is retried during a
// restart.
Json *client_send_request(Client *client, ClientRequest request);

// Streams the reply to GET `path` to standard output. Returns false if it fails or is truncated.
bool client_print_reply(Client *client, const char *path);

// Returns "/v1/`collection`/", the escaped `id` and `suffix`. The caller frees it with g_free.
char *format_resource_path(const char *collection, const char *id, const char *suffix);

// Returns "/v1/jobs/", the escaped `id` and `suffix`. The caller frees it with g_free.
char *format_job_path(const char *id, const char *suffix);
