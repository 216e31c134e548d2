// Generation and text form of job ids.
#include "store/job_id.h"

#include <glib.h>
#include <sodium.h>
#include <string.h>

enum { RANDOM_BITS = 20, DIGIT_BITS = 5 };

// Crockford's base 32, which omits the letters that resemble digits.
static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";

JobId job_id_generate(JobId latest, int64_t now) {
    JobId random_id = now << RANDOM_BITS | randombytes_uniform(1U << RANDOM_BITS);
    return MAX(random_id, latest + 1);
}

JobIdText job_id_to_text(JobId id) {
    JobIdText text = {};
    for (int i = JOB_ID_LENGTH - 1; i >= 0; i--, id >>= DIGIT_BITS)
        text.text[i] = digits[id % (1 << DIGIT_BITS)];
    return text;
}

JobId job_id_parse(const char *text) {
    if (strlen(text) != JOB_ID_LENGTH)
        return 0;
    JobId id = 0;
    for (; *text; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit || id > INT64_MAX >> DIGIT_BITS)
            return 0;
        id = id << DIGIT_BITS | (digit - digits);
    }
    return id;
}
