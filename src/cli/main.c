// The program's entry point: selects a command, and parses its options and operands.
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "backend/opencl/driver_protocol.h"
#include "backend/opencl/driver_server.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "kernels/kernels.h"

static const Command *const commands[] = {
    &run_command,     &submit_command,  &jobs_command,   &show_command,    &cancel_command,
    &delete_command,  &replay_command,  &events_command, &compare_command, &sweep_command,
    &dataset_command, &worker_command,  &serve_command,  &token_command,   &backup_command,
    &restore_command, &devices_command, &task_command,
};

enum { COMMAND_COUNT = G_N_ELEMENTS(commands) };

static void print_overview(FILE *stream) {
    fputs("Estimand computes E f(X), with an error bar that you can trust.\n\n"
          "Usage: estimand COMMAND [OPTION...]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nTry:\n"
          "  echo 'u ~ uniform(0, 1); u^2' | estimand run --model - --method rqmc --points 1024\n\n"
          "'estimand COMMAND --help' describes a command, and 'estimand --version' the release.\n",
          stream);
}

static ExitStatus print_version() {
    printf("estimand %s\nstream version %d, numerics version %d, %s kernels\n", ESTIMAND_VERSION,
           STREAM_VERSION, NUMERICS_VERSION, kernels_get_active()->name);
    return STATUS_OK;
}

static ExitStatus reject_command(const char *name) {
    const char *command_names[COMMAND_COUNT + 1] = {};
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        command_names[i] = commands[i]->name;
    if (g_str_has_suffix(name, ".json"))
        return report_usage("A command comes first, as in: estimand run %s", name);
    Error error;
    fail(&error, ERROR_BAD_REQUEST, "There is no command '%s'.", name);
    error_suggest_similar(&error, name, command_names);
    return report_usage("%s", error.detail);
}

// `arguments` starts with the command's name.
static ExitStatus parse_and_run(const Command *command, char **arguments) {
    g_autofree char *invocation = g_strconcat("estimand ", command->name, nullptr);
    g_set_prgname(invocation);
    g_auto(GStrv) operands = nullptr;
    const GOptionEntry operand_entries[] = {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
                                             &operands, nullptr, command->operands},
                                            G_OPTION_ENTRY_NULL};
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_autofree char *summary = g_strconcat(command->summary, ".", nullptr);
    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, command->details);
    g_option_context_add_main_entries(context, operand_entries, nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(command->shared_options) && command->shared_options[i]; i++)
        g_option_context_add_main_entries(context, command->shared_options[i], nullptr);
    if (command->options)
        g_option_context_add_main_entries(context, command->options, nullptr);

    g_autoptr(GError) cause = nullptr;
    int argument_count = (int)g_strv_length(arguments);
    if (!g_option_context_parse(context, &argument_count, &arguments, &cause))
        return report_usage("%s.", cause->message);
    unsigned operand_count = operands ? g_strv_length(operands) : 0;
    if (operand_count < command->min_operand_count)
        return report_usage("An operand is missing: estimand %s %s", command->name,
                            command->operands);
    if (operand_count > command->max_operand_count)
        return report_usage("'%s' is one operand too many.", operands[command->max_operand_count]);
    return command->run(operands ? operands : (char *[]){nullptr});
}

static ExitStatus dispatch_arguments(char **arguments) {
    const char *name = arguments[0];
    if (!name) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    if (g_strv_contains((const char *[]){"--version", "-V", "version", nullptr}, name))
        return print_version();
    if (g_strv_contains((const char *[]){"--help", "-h", "help", nullptr}, name)) {
        if (arguments[1])
            return dispatch_arguments((char *[]){arguments[1], "--help", nullptr});
        print_overview(stdout);
        return STATUS_OK;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return parse_and_run(commands[i], arguments);
    return reject_command(name);
}

// Without a locale, GLib's default handler would replace the ellipsis in its help by '?'.
static void print_unconverted(const char *text) {
    fputs(text, stdout);
}

int main([[maybe_unused]] int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    if (g_strcmp0(argv[1], DRIVER_COMMAND) == 0)
        driver_serve_requests();
    g_set_print_handler(print_unconverted);
    Error error;
    if (!kernels_init(&error)) {
        report_error(&error);
        return STATUS_FAILED;
    }
    ExitStatus status = dispatch_arguments(argv + 1);
    return (int)(flush_output() ? status : STATUS_FAILED);
}
