// Keister's integral in three dimensions, whose value is 2.168309102165481.
//
//     cc keister.c $(pkg-config --cflags --libs estimand) -o keister
#include <estimand/estimand.h>
#include <stdio.h>

int main(void) {
    EstimandEngine *engine = estimand_engine_new(0);
    EstimandJob *job = estimand_job_new("z[d] ~ normal(0, 1); pi^(d/2) * cos(norm(z) / sqrt(2))");
    estimand_job_set_scalar(job, "d", 3);
    estimand_job_use_rqmc(job, 65536, 16, NULL, NULL, false);

    EstimandResult *result = estimand_run(engine, job);
    const char *error = estimand_result_error(result);
    if (error)
        fprintf(stderr, "%s\n", error);
    else
        printf("%.7f with MCSE %.1e\n", estimand_result_figure(result, 0, ESTIMAND_ESTIMATE),
               estimand_result_figure(result, 0, ESTIMAND_MCSE));
    for (size_t i = 0; i < estimand_result_diagnostic_count(result); i++)
        printf("%s\n", estimand_result_diagnostic_message(result, i));

    int status = error ? 1 : 0;
    estimand_result_free(result);
    estimand_job_free(job);
    estimand_engine_free(engine);
    return status;
}
