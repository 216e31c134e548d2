// Tracks the state of each connection, and enforces timeouts on a thread of its own.
#include "http/connection_table.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/thread.h"

enum {
    POLL_INTERVAL_MILLISECONDS = 250,
    LINGER_SECONDS = 5,
    MAX_LINGERING_COUNT = 64,
    DRAIN_SECONDS = 2
};

typedef enum {
    CONNECTION_READING,
    CONNECTION_SERVING,
    CONNECTION_SUSPENDED,
    CONNECTION_CLOSING,
    CONNECTION_LINGERING,
    CONNECTION_STATE_COUNT
} ConnectionState;

struct ConnectionEntry {
    ConnectionTable *table;
    int socket_fd;
    bool should_linger; // used only by its network thread
    ConnectionState state;
    int64_t state_start_time;
    atomic_bool *is_abandoned;
    GList link;
};

struct ConnectionTable {
    unsigned capacity, timeout_seconds;
    int epoll_fd, stop_fd; // the epoll set holds the lingering sockets and the eventfd `stop_fd`
    pthread_t timeout_thread;

    pthread_mutex_t mutex; // protects the members below, and each entry's from `state` on
    pthread_cond_t state_changed;
    GQueue entries_by_state[CONNECTION_STATE_COUNT]; // each ordered by `state_start_time`
    bool is_draining, is_drained;
};

// The static functions that do not lock the mutex require it.

static void enter_state(ConnectionEntry *entry, ConnectionState state) {
    entry->state = state;
    entry->state_start_time = g_get_monotonic_time();
    g_queue_push_tail_link(&entry->table->entries_by_state[state], &entry->link);
}

static void leave_state(ConnectionEntry *entry) {
    g_queue_unlink(&entry->table->entries_by_state[entry->state], &entry->link);
    if (entry->table->is_draining)
        pthread_cond_signal(&entry->table->state_changed);
}

static void change_state(ConnectionEntry *entry, ConnectionState state) {
    leave_state(entry);
    enter_state(entry, state);
}

// The network thread then reads the end of the stream, and closes the socket.
static void close_connection(ConnectionEntry *entry) {
    shutdown(entry->socket_fd, SHUT_RDWR);
    change_state(entry, CONNECTION_CLOSING);
}

static ConnectionEntry *find_oldest_before(ConnectionTable *table, ConnectionState state,
                                           int64_t time) {
    ConnectionEntry *entry = g_queue_peek_head(&table->entries_by_state[state]);
    return entry && entry->state_start_time <= time ? entry : nullptr;
}

static size_t count_open_connections(const ConnectionTable *table) {
    const GQueue *entries_by_state = table->entries_by_state;
    return entries_by_state[CONNECTION_READING].length +
           entries_by_state[CONNECTION_SERVING].length +
           entries_by_state[CONNECTION_SUSPENDED].length;
}

ConnectionEntry *connection_register(ConnectionTable *table, int socket_fd) {
    ConnectionEntry *entry = g_new(ConnectionEntry, 1);
    *entry = (ConnectionEntry){.table = table, .socket_fd = socket_fd, .link.data = entry};
    LOCK_GUARD(&table->mutex);
    if (count_open_connections(table) >= table->capacity - table->capacity / 8 &&
        table->entries_by_state[CONNECTION_READING].length)
        close_connection(g_queue_peek_head(&table->entries_by_state[CONNECTION_READING]));
    enter_state(entry, CONNECTION_READING);
    return entry;
}

void connection_unregister(ConnectionEntry *entry) {
    ConnectionTable *table = entry->table;
    LOCK_GUARD(&table->mutex);
    leave_state(entry);
    bool should_linger = entry->should_linger &&
                         table->entries_by_state[CONNECTION_LINGERING].length < MAX_LINGERING_COUNT;
    entry->socket_fd = should_linger ? fcntl(entry->socket_fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (entry->socket_fd < 0) {
        g_free(entry);
        return;
    }
    shutdown(entry->socket_fd, SHUT_WR);
    enter_state(entry, CONNECTION_LINGERING);
    epoll_ctl(table->epoll_fd, EPOLL_CTL_ADD, entry->socket_fd,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = entry});
}

void connection_mark_reading(ConnectionEntry *entry) {
    LOCK_GUARD(&entry->table->mutex);
    change_state(entry, CONNECTION_READING);
}

void connection_mark_serving(ConnectionEntry *entry) {
    LOCK_GUARD(&entry->table->mutex);
    change_state(entry, CONNECTION_SERVING);
}

bool connection_mark_suspended(ConnectionEntry *entry, atomic_bool *is_abandoned) {
    LOCK_GUARD(&entry->table->mutex);
    if (entry->table->is_drained)
        return false;
    entry->is_abandoned = is_abandoned;
    change_state(entry, CONNECTION_SUSPENDED);
    return true;
}

void connection_enable_lingering(ConnectionEntry *entry) {
    entry->should_linger = true;
}

bool connection_table_is_congested(ConnectionTable *table) {
    LOCK_GUARD(&table->mutex);
    return table->entries_by_state[CONNECTION_SUSPENDED].length >
           table->capacity - table->capacity / 4;
}

size_t connection_table_get_count(ConnectionTable *table) {
    LOCK_GUARD(&table->mutex);
    return count_open_connections(table);
}

static void end_lingering(ConnectionEntry *entry) {
    leave_state(entry);
    epoll_ctl(entry->table->epoll_fd, EPOLL_CTL_DEL, entry->socket_fd, nullptr);
    close(entry->socket_fd);
    g_free(entry);
}

static void detect_disconnects(ConnectionTable *table) {
    const GQueue *suspended = &table->entries_by_state[CONNECTION_SUSPENDED];
    g_autofree struct pollfd *sockets = g_new(struct pollfd, suspended->length + 1);
    size_t count = 0;
    for (const GList *link = suspended->head; link; link = link->next)
        sockets[count++] =
            (struct pollfd){((ConnectionEntry *)link->data)->socket_fd, POLLRDHUP, 0};
    if (count == 0 || poll(sockets, count, 0) <= 0)
        return;
    count = 0;
    for (const GList *link = suspended->head; link; link = link->next)
        if (sockets[count++].revents)
            *((ConnectionEntry *)link->data)->is_abandoned = true;
}

static void check_timeouts(ConnectionTable *table, int64_t now) {
    LOCK_GUARD(&table->mutex);
    int64_t timeout = table->timeout_seconds * G_TIME_SPAN_SECOND;
    for (ConnectionEntry *entry;
         (entry = find_oldest_before(table, CONNECTION_READING, now - timeout));)
        close_connection(entry);
    for (ConnectionEntry *entry;
         (entry = find_oldest_before(table, CONNECTION_LINGERING,
                                     now - LINGER_SECONDS * G_TIME_SPAN_SECOND));)
        end_lingering(entry);
    detect_disconnects(table);
}

static void discard_input(ConnectionTable *table, ConnectionEntry *entry) {
    char bytes[1 << 16];
    LOCK_GUARD(&table->mutex);
    ssize_t size = recv(entry->socket_fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        end_lingering(entry);
}

static void *run_timeout_thread(void *argument) {
    ConnectionTable *table = argument;
    for (int64_t next_check_time = 0;;) {
        struct epoll_event event;
        if (epoll_wait(table->epoll_fd, &event, 1, POLL_INTERVAL_MILLISECONDS) == 1) {
            if (!event.data.ptr)
                return nullptr;
            discard_input(table, event.data.ptr);
        }
        int64_t now = g_get_monotonic_time();
        if (now >= next_check_time) {
            check_timeouts(table, now);
            next_check_time = now + POLL_INTERVAL_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
        }
    }
}

ConnectionTable *connection_table_new(unsigned capacity, unsigned timeout_seconds) {
    ConnectionTable *table = g_new(ConnectionTable, 1);
    *table = (ConnectionTable){.capacity = capacity,
                               .timeout_seconds = timeout_seconds,
                               .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                               .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (epoll_ctl(table->epoll_fd, EPOLL_CTL_ADD, table->stop_fd,
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        g_error("The epoll set for connections cannot be created: %s.", g_strerror(errno));
    pthread_mutex_init(&table->mutex, nullptr);
    condition_init(&table->state_changed);
    table->timeout_thread = thread_start("estimand-expiry", run_timeout_thread, table);
    return table;
}

static void mark_abandoned(void *entry, [[maybe_unused]] void *data) {
    *((ConnectionEntry *)entry)->is_abandoned = true;
}

void connection_table_drain(ConnectionTable *table) {
    Deadline deadline = deadline_from_timeout(DRAIN_SECONDS);
    GQueue *serving = &table->entries_by_state[CONNECTION_SERVING],
           *suspended = &table->entries_by_state[CONNECTION_SUSPENDED];
    LOCK_GUARD(&table->mutex);
    table->is_draining = true;
    do
        g_queue_foreach(suspended, mark_abandoned, nullptr);
    while (serving->length + suspended->length > 0 &&
           condition_wait_until(&table->state_changed, &table->mutex, deadline));
    table->is_drained = true;
    g_queue_foreach(suspended, mark_abandoned, nullptr);
    CONDITION_WAIT_FOR(suspended->length == 0, &table->state_changed, &table->mutex, NO_DEADLINE);
}

void connection_table_free(ConnectionTable *table) {
    eventfd_write(table->stop_fd, 1);
    pthread_join(table->timeout_thread, nullptr);
    for (ConnectionEntry *entry;
         (entry = find_oldest_before(table, CONNECTION_LINGERING, INT64_MAX));)
        end_lingering(entry);
    close(table->epoll_fd);
    close(table->stop_fd);
    pthread_cond_destroy(&table->state_changed);
    pthread_mutex_destroy(&table->mutex);
    g_free(table);
}
