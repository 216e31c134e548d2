// The web page's static files, which are compiled into the program.
#pragma once

#include <stddef.h>

// The Content-Security-Policy of every asset. The page has no inline script or style, and loads
// nothing from another origin.
#define ASSET_SECURITY_POLICY                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

// A static file. Its members are valid for the lifetime of the process.
typedef struct {
    const char *content_type;
    const char *bytes;
    size_t size;
} Asset;

// Sets `asset` to the file at the URL `path`: "/" for the page, or "/static/NAME". Returns false if
// there is none.
bool asset_find(const char *path, Asset *asset);
