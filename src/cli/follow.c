// Long-polls a job until it ends.
#include "cli/follow.h"

#include "cli/progress.h"
#include "cli/summary.h"
#include "cli/terminal.h"

static const char short_poll_query[] = "?wait=0.25", long_poll_query[] = "?wait=30";

static bool is_job_active(const Json *job) {
    return job_has_state(job, "queued") || job_has_state(job, "running");
}

static void draw_progress(ProgressBar *progress, const Json *job) {
    const Json *counts = json_get_member(job, "progress");
    const char *wait_reason = get_text_member(job, "waiting");
    progress_update(progress, *wait_reason ? wait_reason : get_text_member(job, "state"),
                    get_number_member(counts, "evaluations_done"),
                    get_number_member(counts, "evaluations"));
}

ExitStatus follow_job(Client *client, const char *id) {
    ProgressBar progress = progress_start();
    g_autofree char *path =
        format_job_path(id, progress.on_terminal ? short_poll_query : long_poll_query);
    for (;;) {
        g_autoptr(Json) job = client_send_request(client, (ClientRequest){.path = path});
        if (!is_job_active(job)) {
            show_status_line(nullptr);
            return job ? print_job(job) : client_get_status(client);
        }
        draw_progress(&progress, job);
    }
}

ExitStatus start_job(Client *client, const char *path, const GString *body, bool detach) {
    g_autofree char *target = g_strconcat(path, detach ? "" : short_poll_query, nullptr);
    g_autoptr(Json) job = client_send_request(
        client,
        (ClientRequest){.path = target, .is_post = true, .body = body, .creates_job = true});
    if (!job)
        return client_get_status(client);
    if (detach && !json_output_requested) {
        print_line("%s", get_text_member(job, "id"));
        return STATUS_OK;
    }
    if (detach || !is_job_active(job))
        return print_job(job);
    const char *id = get_text_member(job, "id");
    if (body &&
        g_str_equal(get_text_member(json_get_member(job, "protocol"), "evaluator"), "client")) {
        report_notice("Job %s waits for you to ask for its inputs and tell their values.", id);
        return print_job(job);
    }
    report_notice("Waiting for job %s. It continues if you stop waiting.", id);
    return follow_job(client, id);
}
