// `estimand serve`: runs the daemon until SIGTERM or SIGINT.
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/commands.h"
#include "evaluators/client/clients.h"
#include "evaluators/simulator/registry.h"
#include "evaluators/simulator/simulators.h"
#include "evaluators/slurm/cluster.h"
#include "http/server.h"
#include "kernels/kernels.h"

static char *config_file, *data_directory, *address, *worker_count, *certificate_file, *key_file,
    *log_level, *device;
static char **simulators;
static gboolean is_behind_proxy, is_slurm_enabled;

static const GOptionEntry options[] = {
    {"data", 0, 0, G_OPTION_ARG_FILENAME, &data_directory,
     "The data directory, which is created if necessary", "DIR"},
    {"listen", 0, 0, G_OPTION_ARG_FILENAME, &address,
     "The address; port 0 picks one (default: 127.0.0.1:8080)", "HOST:PORT"},
    {"workers", 0, 0, G_OPTION_ARG_FILENAME, &worker_count,
     "Threads that compute (default: one for each CPU)", "N"},
    {"device", 0, 0, G_OPTION_ARG_FILENAME, &device,
     "auto, cpu or opencl (default: auto, which uses a GPU for long jobs)", "CHOICE"},
    {"config", 0, 0, G_OPTION_ARG_FILENAME, &config_file, "A file of settings; flags override it",
     "FILE"},
    {"tls-certificate", 0, 0, G_OPTION_ARG_FILENAME, &certificate_file,
     "Serve HTTPS with this PEM certificate chain", "FILE"},
    {"tls-key", 0, 0, G_OPTION_ARG_FILENAME, &key_file, "The certificate's private key", "FILE"},
    {"behind-proxy", 0, 0, G_OPTION_ARG_NONE, &is_behind_proxy,
     "Allow plain HTTP off loopback, because a proxy supplies TLS", nullptr},
    {"simulator", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &simulators,
     "Register a UM-Bridge model; NAME.SETTING=VALUE sets the rest", "NAME=URL/MODEL"},
    {"slurm", 0, 0, G_OPTION_ARG_NONE, &is_slurm_enabled,
     "Run jobs with \"evaluator\": \"slurm\" on the Slurm cluster", nullptr},
    {"log-level", 0, 0, G_OPTION_ARG_FILENAME, &log_level,
     "debug, info, warning or error (default: info)", "LEVEL"},
    G_OPTION_ENTRY_NULL,
};

// A plan goes to the first kind that accepts it.
static const EvaluatorKind *const evaluator_kinds[] = {&client_evaluator, &cluster_evaluator,
                                                       &simulator_evaluator, nullptr};

static void apply_flags(Config *config) {
    config_set(config, "server", "data", data_directory);
    config_set(config, "server", "listen", address);
    config_set(config, "server", "workers", worker_count);
    config_set(config, "server", "device", device);
    config_set(config, "server", "tls_certificate", certificate_file);
    config_set(config, "server", "tls_key", key_file);
    config_set(config, "server", "behind_proxy", is_behind_proxy ? "true" : nullptr);
    config_set(config, "server", "log_level", log_level);
    config_set(config, "slurm", "enabled", is_slurm_enabled ? "true" : nullptr);
    registry_apply_flags(config, simulators);
}

// Called before any thread starts, so that all inherit the mask and only sigwait receives these.
static sigset_t block_stop_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    signal(SIGXFSZ, SIG_IGN); // so that exceeding the file size limit only fails the write
    return signals;
}

// Units pass from the workers to the store in buffers of a mebibyte. By default malloc would unmap
// each, and incur page faults for the next.
static void configure_allocator() {
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

static bool serve_until_stopped(Service *service, Server *server, const char *directory,
                                const sigset_t *signals, Error *error) {
    if (!server_listen(server, error) || !service_open(service, directory, error) ||
        !server_start(server, service, error))
        return false;
    printf("listening on %s\n", server_get_url(server));
    fflush(stdout);
    log_event(LOG_INFO, "started", LOG_TEXT("version", ESTIMAND_VERSION),
              LOG_TEXT("url", server_get_url(server)), LOG_TEXT("data", directory),
              LOG_TEXT("kernels", kernels_get_active()->name));
    int signal_number;
    sigwait(signals, &signal_number);
    log_event(LOG_INFO, "stopping", LOG_TEXT("signal", g_strsignal(signal_number)));
    return true;
}

static ExitStatus run_serve([[maybe_unused]] char **operands) {
    sigset_t signals = block_stop_signals();
    Error error;
    g_autoptr(Config) config = config_load(config_file, &error);
    if (!config)
        return report_usage("%s", error.detail);
    apply_flags(config);
    const char *directory = config_get_string(config, "server", "data", nullptr);
    LogLevel level = config_get_choice(config, "server", "log_level", log_level_names, LOG_INFO);
    g_autoptr(Service) service = service_new(config, evaluator_kinds);
    g_autoptr(Server) server = server_new(config);
    if (!config_validate(config, &error))
        return report_usage("%s", error.detail);
    if (!directory)
        return report_usage("Name the data directory, as in: --data ./lab");

    configure_allocator();
    log_start(level);
    bool has_started = serve_until_stopped(service, server, directory, &signals, &error);
    g_clear_pointer(&server, server_free);
    g_clear_pointer(&service, service_free);
    log_stop();
    return has_started ? STATUS_OK : report_command_failure(&error);
}

const Command serve_command = {
    .name = "serve",
    .summary = "Run the daemon",
    .details = "It prints its address when it is ready, logs to standard error, and stops cleanly "
               "on\nSIGTERM. The first token is in DIR/admin.token.\n\n"
               "  estimand serve --data ./lab --listen 127.0.0.1:8080\n",
    .options = options,
    .run = run_serve,
};
