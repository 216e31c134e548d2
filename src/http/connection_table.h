// The table of open connections, and their timeouts. libmicrohttpd times out only connections that
// are inactive, and ignores suspended ones. Without this table, a client that sends a byte a
// minute, or disconnects during a long poll, would occupy a connection indefinitely.
//
// All functions are thread-safe.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

typedef struct ConnectionTable ConnectionTable;
typedef struct ConnectionEntry ConnectionEntry;

// Returns an empty table, and starts its timeout thread. A client has `timeout_seconds` to send a
// request. Near `capacity`, each new connection closes the one that has been reading for longest.
ConnectionTable *connection_table_new(unsigned capacity, unsigned timeout_seconds);

// Stops the thread and frees `table`, whose connections have all been unregistered.
void connection_table_free(ConnectionTable *table);

// Returns whether so many requests are suspended that a long poll should be answered at once.
bool connection_table_is_congested(ConnectionTable *table);

// Returns the number of open connections.
size_t connection_table_get_count(ConnectionTable *table);

// Marks suspended requests as abandoned, and gives all requests a short time to finish. Blocks
// until none is suspended; none can be suspended afterwards.
void connection_table_drain(ConnectionTable *table);

// Adds the connection on `socket_fd`, in the reading state.
ConnectionEntry *connection_register(ConnectionTable *table, int socket_fd);

// Removes and frees `entry`. Call it just before its socket is closed.
void connection_unregister(ConnectionEntry *entry);

// The server is waiting for the client's data: starts the timeout.
void connection_mark_reading(ConnectionEntry *entry);

// The server is handling a request: stops the timeout.
void connection_mark_serving(ConnectionEntry *entry);

// The request is suspended: until the next change of state, `is_abandoned` is set if the client
// disconnects. Returns false, and changes nothing, once the table has been drained.
bool connection_mark_suspended(ConnectionEntry *entry, atomic_bool *is_abandoned);

// Enables a lingering close, for a request that is rejected during its upload. Closing with unread
// data resets the connection, and the client may lose the reply; so further data is read and
// discarded for a few seconds. Only the connection's network thread may call this.
void connection_enable_lingering(ConnectionEntry *entry);
