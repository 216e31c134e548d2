// libmicrohttpd's callbacks for a request. Both run on the connection's network thread.
#pragma once

#include <microhttpd.h>

// An MHD_AccessHandlerCallback whose first argument is the Server. libmicrohttpd calls it for the
// headers, for each part of the body, at the end of the body, and whenever the request is resumed.
enum MHD_Result dispatch_advance_request(void *server, struct MHD_Connection *connection,
                                         const char *path, const char *method, const char *version,
                                         const char *upload, size_t *upload_size, void **state);

// An MHD_RequestCompletedCallback, which logs and frees the request.
void dispatch_end_request(void *server, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode termination);
