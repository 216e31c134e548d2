// The listening socket.
#pragma once

#include "http/server.h"

// Binds and listens on the server's `address`, and sets its `listen_fd` and `url`. Rejects plain
// HTTP on an address other than loopback, unless the server is behind a proxy.
bool listener_open(Server *server, Error *error);
