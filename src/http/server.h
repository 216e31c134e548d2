// The HTTP server in front of a Service.
#pragma once

#include "service/service.h"

typedef struct Server Server;

// Returns a server with the settings of `config`, which must outlive it. It opens nothing.
Server *server_new(Config *config);

// Reads the TLS files and binds the address. Connections wait in the backlog until server_start.
bool server_listen(Server *server, Error *error);

// Starts the network threads. `service` must outlive the server.
bool server_start(Server *server, Service *service, Error *error);

// Returns the URL of a listening server, such as "http://127.0.0.1:8080".
const char *server_get_url(const Server *server);

// Begins to stop the service, lets requests in progress finish, and frees `server`, if not null.
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)
