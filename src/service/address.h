// The address of a daemon or a simulator, parsed from a user's text.
#pragma once

typedef struct {
    char *root; // the URL, with its scheme and no trailing slash; the caller frees it with g_free
    bool encrypted, loopback;
} Address;

// Parses an http or https URL, which may have a path; or HOST:PORT, which means http. Returns false
// for other text, and for a URL with a user, a query or a fragment.
bool address_parse(const char *text, Address *address);
