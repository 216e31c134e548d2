// Sends a JobAction and prints the daemon's reply.
#include "cli/job_action.h"

#include "cli/summary.h"
#include "cli/terminal.h"

static ExitStatus apply_to_job(JobAction action, const char *id) {
    g_autoptr(Client) client = client_new();
    g_autofree char *path = format_job_path(id, action.path_suffix);
    ClientRequest request = {
        .path = path, .is_post = !action.is_delete, .is_delete = action.is_delete};
    g_autoptr(Json) job = client_send_request(client, request);
    if (job && json_output_requested)
        print_json(job);
    else if (job)
        print_line("Job %s: %s", get_text_member(job, "id"),
                   action.outcome ? action.outcome : get_text_member(job, "state"));
    return client_get_status(client);
}

ExitStatus apply_job_action(JobAction action, char **ids) {
    ExitStatus result = STATUS_OK;
    for (; *ids && (result == STATUS_OK || result == STATUS_REJECTED); ids++) {
        ExitStatus status = apply_to_job(action, *ids);
        result = status == STATUS_OK ? result : status;
    }
    return result;
}
