// Raw TCP connections to a test daemon.
#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/api.h"

int open_socket(const TestDaemon *daemon) {
    int socket_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(daemon->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval timeout = {.tv_sec = 90};
    setsockopt(socket_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    assert_return_code(connect(socket_fd, (struct sockaddr *)&address, sizeof address), errno);
    return socket_fd;
}

bool send_text(int socket_fd, const char *text) {
    size_t size = strlen(text);
    return send(socket_fd, text, size, MSG_NOSIGNAL) == (ssize_t)size;
}

int open_request_socket(const TestDaemon *daemon, const char *line, const char *headers) {
    int socket_fd = open_socket(daemon);
    assert_true(
        send_text(socket_fd, FORMAT("%s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                                    "Authorization: Bearer %s\r\n%s\r\n",
                                    line, client_get_token(daemon->admin), headers)));
    return socket_fd;
}

int open_post_socket(const TestDaemon *daemon, const char *path, const char *body) {
    int socket_fd = open_request_socket(daemon, FORMAT("POST %s", path),
                                        FORMAT("Content-Length: %zu\r\n", strlen(body)));
    assert_true(send_text(socket_fd, g_strdelimit(FORMAT("%s", body), "'", '"')));
    return socket_fd;
}

const char *read_until_closed(int socket_fd) {
    GString *text = g_string_new(nullptr);
    char bytes[1 << 16];
    ssize_t size;
    while ((size = recv(socket_fd, bytes, sizeof bytes, 0)) > 0)
        g_string_append_len(text, bytes, size);
    assert_true(size == 0 || errno == ECONNRESET);
    close(socket_fd);
    return arena_adopt(get_test_arena(), g_string_free(text, false), g_free);
}
