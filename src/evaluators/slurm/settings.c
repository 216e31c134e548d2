// Reads and validates the [slurm] settings.
#include "evaluators/slurm/settings.h"

#include <string.h>

#define GROUP "slurm"

// A task may exceed its estimated duration by this factor before it reaches the time limit.
enum { TIME_LIMIT_MARGIN = 4 };

static char *read_directory(Config *config) {
    g_autofree char *default_directory =
        g_build_filename(config_get_string(config, "server", "data", ""), "slurm", nullptr);
    return g_canonicalize_filename(config_get_string(config, GROUP, "folder", default_directory),
                                   nullptr);
}

static char *read_program(Config *config) {
    const char *program = config_get_string(config, GROUP, "program", nullptr);
    if (program && !g_path_is_absolute(program))
        config_reject(config, GROUP, "program", "is '%s', but must be an absolute path.", program);
    return program ? g_strdup(program) : g_file_read_link("/proc/self/exe", nullptr);
}

static char **read_options(Config *config) {
    const char *text = config_get_string(config, GROUP, "options", nullptr);
    char **options = nullptr;
    if (text && !g_shell_parse_argv(text, nullptr, &options, nullptr))
        config_reject(config, GROUP, "options", "has a quotation mark that is not closed.");
    // sbatch would interpret an argument that is not an option as the script.
    for (char **option = options; option && *option; option++)
        if (!g_str_has_prefix(*option, "--") || !(*option)[2])
            config_reject(config, GROUP, "options",
                          "contains '%s'. Write each option as one argument, such as --qos=long.",
                          *option);
    return options ? options : g_new0(char *, 1);
}

static double read_poll_seconds(Config *config) {
    const char *text = config_get_string(config, GROUP, "poll_seconds", "5");
    char *end;
    double seconds = g_ascii_strtod(text, &end);
    if (!*end && seconds >= 0.1 && seconds <= 3600)
        return seconds;
    config_reject(config, GROUP, "poll_seconds", "is '%s', but must be from 0.1 to 3600.", text);
    return 0;
}

bool cluster_settings_read(Config *config, ClusterSettings *settings) {
    *settings = (ClusterSettings){
        .directory = read_directory(config),
        .program = read_program(config),
        .partition = config_get_string(config, GROUP, "partition", nullptr),
        .account = config_get_string(config, GROUP, "account", nullptr),
        .sbatch_options = read_options(config),
        .time_limit_minutes = config_get_count(config, GROUP, "time_limit_minutes", 0, 1000000),
        .cpus_per_task = config_get_count(config, GROUP, "cpus_per_task", 1, 4096),
        .task_seconds = config_get_count(config, GROUP, "task_seconds", 300, 86400),
        .task_bytes = config_get_count(config, GROUP, "task_bytes", 1 << 30, UINT64_C(1) << 50),
        .max_queued_tasks = config_get_count(config, GROUP, "queued_tasks", 1000, 10000),
        .max_directory_bytes =
            config_get_count(config, GROUP, "folder_bytes", UINT64_C(32) << 30, UINT64_C(1) << 50),
        .max_attempts = config_get_count(config, GROUP, "attempts", 3, 1000),
        .poll_seconds = read_poll_seconds(config),
    };
    if (settings->time_limit_minutes)
        settings->task_seconds =
            MIN(settings->task_seconds, settings->time_limit_minutes * 60 / TIME_LIMIT_MARGIN);
    bool is_enabled = config_get_bool(config, GROUP, "enabled", false);
    if (is_enabled && strpbrk(settings->directory, "%\\\n"))
        config_reject(config, GROUP, "folder",
                      "is '%s', but Slurm would misread a percent sign or a backslash in it.",
                      settings->directory);
    if (is_enabled && !settings->program)
        config_reject(config, GROUP, "program", "is required, because /proc cannot be read.");
    return is_enabled;
}

void cluster_settings_clear(ClusterSettings *settings) {
    g_free(settings->directory);
    g_free(settings->program);
    g_strfreev(settings->sbatch_options);
}
