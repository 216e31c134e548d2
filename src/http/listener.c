// Resolves the configured address and listens on it.
#include "http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "http/server_state.h"

// Bounds the unsent bytes that the kernel buffers for each connection, which inherits it from the
// listening socket. By default an unread reply holds megabytes there, outside the memory budget.
enum { MAX_UNSENT_BYTES = 128 << 10 };

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static AddressList *resolve_address(const char *address, Error *error) {
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, nullptr, nullptr)) {
        fail(error, ERROR_INVALID_VALUE,
             "The address to listen on is HOST:PORT, such as 127.0.0.1:8080, and not '%s'.",
             address);
        return nullptr;
    }
    size_t bracket_count = address[0] == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(address + bracket_count, colon - address - 2 * bracket_count);
    AddressList *addresses = nullptr;
    int status = getaddrinfo(host, colon + 1,
                             &(AddressList){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
                             &addresses);
    if (status != 0)
        fail(error, ERROR_INVALID_VALUE, "'%s' cannot be listened on: %s.", address,
             gai_strerror(status));
    return addresses;
}

// Prefers IPv4 for a name that has both families, such as localhost: every client can reach it.
static const AddressList *select_address(const AddressList *addresses) {
    for (const AddressList *address = addresses; address; address = address->ai_next)
        if (address->ai_family == AF_INET)
            return address;
    return addresses;
}

static bool is_loopback(const AddressList *address) {
    const void *socket_address = address->ai_addr;
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)socket_address)->sin6_addr);
    uint32_t host = ntohl(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr);
    return host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static char *format_url(const Server *server) {
    struct sockaddr_storage bound_address;
    socklen_t size = sizeof bound_address;
    char port[NI_MAXSERV] = "0";
    if (getsockname(server->listen_fd, (struct sockaddr *)&bound_address, &size) == 0)
        getnameinfo((struct sockaddr *)&bound_address, size, nullptr, 0, port, sizeof port,
                    NI_NUMERICSERV);
    int host_length = (int)(strrchr(server->address, ':') - server->address);
    return g_strdup_printf("%s://%.*s:%s", server->certificate_file ? "https" : "http", host_length,
                           server->address, port);
}

bool listener_open(Server *server, Error *error) {
    g_autoptr(AddressList) addresses = resolve_address(server->address, error);
    if (!addresses)
        return false;
    const AddressList *address = select_address(addresses);
    if (!is_loopback(address) && !server->certificate_file && !server->is_behind_proxy)
        return fail(error, ERROR_INVALID_VALUE,
                    "Plain HTTP on %s would send tokens over the network unencrypted. Give "
                    "--tls-certificate and --tls-key, or --behind-proxy if a proxy supplies TLS.",
                    server->address);
    server->listen_fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listen_fd < 0 ||
        setsockopt(server->listen_fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(server->listen_fd, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(server->listen_fd, SOMAXCONN) != 0)
        return fail(error, ERROR_UNAVAILABLE, "%s cannot be listened on: %s.", server->address,
                    g_strerror(errno));
    setsockopt(server->listen_fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT_BYTES},
               sizeof(int));
    server->url = format_url(server);
    return true;
}
