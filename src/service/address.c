// Parses and classifies server addresses.
#include "service/address.h"

#include <curl/curl.h>
#include <glib.h>
#include <string.h>

// Uses libcurl's parser, so that the host that is classified is the one that libcurl connects to.
static char *get_url_part(CURLU *url, CURLUPart part_id) {
    char *part = nullptr;
    curl_url_get(url, part_id, &part, 0);
    char *copy = g_strdup(part);
    curl_free(part);
    return copy;
}

static bool is_loopback(const char *host) {
    return !g_ascii_strcasecmp(host, "localhost") || g_str_equal(host, "[::1]") ||
           (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host));
}

static bool classify_url(CURLU *url, Address *address) {
    g_autofree char *scheme = get_url_part(url, CURLUPART_SCHEME);
    g_autofree char *host = get_url_part(url, CURLUPART_HOST);
    g_autofree char *user = get_url_part(url, CURLUPART_USER);
    g_autofree char *root = get_url_part(url, CURLUPART_URL);
    if (!host || !root || user || strpbrk(root, "?#"))
        return false;
    if (g_str_has_suffix(root, "/"))
        root[strlen(root) - 1] = '\0';
    *address = (Address){g_steal_pointer(&root), g_str_equal(scheme, "https"), is_loopback(host)};
    return address->encrypted || g_str_equal(scheme, "http");
}

bool address_parse(const char *text, Address *address) {
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_autofree char *full_url =
        g_strconcat(strstr(trimmed, "://") ? "" : "http://", trimmed, nullptr);
    CURLU *url = curl_url();
    bool is_valid =
        curl_url_set(url, CURLUPART_URL, full_url, 0) == CURLUE_OK && classify_url(url, address);
    curl_url_cleanup(url);
    return is_valid;
}
