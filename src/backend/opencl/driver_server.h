// The driver process: serves the requests of driver_protocol.h through the OpenCL ICD loader.
#pragma once

// Serves the inherited channels, and exits the process when its parent closes them. Returns only if
// the process did not inherit channels.
void driver_serve_requests();
