// The tables of hints.
#include "language/syntax/hints.h"

#include <string.h>

typedef struct {
    const char *words; // each with a space on both sides
    const char *hint;
} SyntaxHint;

static const char *find_hint(const SyntaxHint *hints, const char *word, size_t length) {
    for (; hints->words; hints++) {
        for (const char *space = hints->words; space[1]; space = strchr(space + 1, ' ')) {
            if (strncmp(space + 1, word, length) == 0 && space[1 + length] == ' ')
                return hints->hint;
        }
    }
    return nullptr;
}

const char *find_operator_hint(const char *text) {
    static const struct {
        char start[4];
        const char *hint;
    } hints[] = {
        {"&", "Write 'and' in place of '&' or '&&'."},
        {"|", "Write 'or' in place of '|' or '||', and abs(x) for |x|."},
        {".*", "Write '*' in place of '.*': it works element by element. '@' multiplies matrices."},
        {"./", "Write '/' in place of './': it works element by element."},
        {".^", "Write '^' in place of '.^': it works element by element."},
        {"...", "A line continues inside brackets or after an operator, with no '...'."},
        {"\\", "A line continues inside brackets or after an operator, with no backslash."},
        {"%*%", "Write '@' in place of '%*%'."},
        {"%%", "Write '%' in place of '%%'."},
        {"%/%", "Write floor(a / b) in place of a %/% b."},
        {"//", "Write floor(a / b) in place of a // b. A comment starts with '#'."},
        {"/*", "A comment starts with '#' and runs to the end of its line."},
        {"~=", "Write '!=' in place of '~='."},
        {"<>", "Write '!=' in place of '<>'."},
        {"=<", "Write '<=' in place of '=<'."},
        {"=>", "Write '>=' in place of '=>'."},
        {":=", "Write '=' in place of ':='."},
        {"?", "Write where(condition, a, b) in place of condition ? a : b."},
    };
    if (text[0] == '!' && text[1] != '=')
        return "Write 'not' in place of '!', and exp(lgamma(n + 1)) for a factorial.";
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++) {
        if (text[0] == hints[i].start[0] &&
            strncmp(text, hints[i].start, strlen(hints[i].start)) == 0)
            return hints[i].hint;
    }
    return nullptr;
}

const char *find_reserved_word_hint(const char *word, size_t length) {
    static const SyntaxHint hints[] = {
        {" elif elseif ", "Write 'else if', as in if a { ... } else if b { ... }."},
        {" while ", "There is no 'while', because a model's cost is bounded before it runs. Write "
                    "for i in range(n) { if not (condition) { break }; ... }, where n is the "
                    "maximum number of iterations."},
        {" function ", "Write a function as def f(x) = x^2, or as def f(x) { ...; return y }."},
        {" import ", "Nothing needs importing: write exp(x), sum(v) and so on."},
        {},
    };
    return length > 1 && strchr("iewf", word[0]) ? find_hint(hints, word, length) : nullptr;
}

const char *find_variable_hint(const char *name) {
    static const SyntaxHint hints[] = {
        {" True TRUE true False FALSE false ", "Write 1 for true and 0 for false."},
        {" Inf Infinity infinity ", "Write inf."},
        {" break continue ", "'break' and 'continue' are valid only inside a loop."},
        {" e ", "Write exp(x) for e^x."},
        {" π Pi PI M_PI ", "Write pi."},
        {" end ", "The last element is v[-1], and a loop's body goes in braces."},
        {" None newaxis ", "To make a column of a vector, write transpose([v])."},
        {},
    };
    return find_hint(hints, name, strlen(name));
}

const char *find_function_hint(const char *name) {
    static const SyntaxHint hints[] = {
        {" ln ", "Write log(x)."},
        {" pow power ", "Write x^y."},
        {" mod fmod rem ", "Write x % y."},
        {" fabs absolute ", "Write abs(x)."},
        {" ceiling ", "Write ceil(x)."},
        {" arcsin arccos arctan arctan2 ", "Write asin, acos, atan or atan2."},
        {" gammaln loggamma factorial ", "Write lgamma(x); n! is exp(lgamma(n + 1))."},
        {" maximum pmax fmax minimum pmin fmin ", "Write max(a, b) or min(a, b)."},
        {" ifelse if_else ", "Write where(condition, a, b)."},
        {" pnorm normcdf ndtr Phi ", "Write normal_cdf(x)."},
        {" qnorm norminv ndtri ", "Write normal_quantile(p)."},
        {" dnorm normpdf ", "Write normal_pdf(x)."},
        {" expit plogis sigmoid inv_logit ", "Write 1 / (1 + exp(-x))."},
        {" rand random runif ", "Declare an input on a line of its own: u ~ uniform(0, 1)."},
        {" randn rnorm normrnd ", "Declare an input on a line of its own: z ~ normal(0, 1)."},
        {" length numel size nrow ncol ", "Write len(v). A matrix A has len(A[0]) columns."},
        {" c array matrix ", "Write a vector as [1, 2, 3] and a matrix as [[1, 2], [3, 4]]."},
        {" range seq seq_len ", "Write arange(n) or linspace(start, stop, num) for a vector."},
        {" rep numeric full repmat ", "Write zeros(n), or x * ones(n)."},
        {" t ", "Write transpose(A)."},
        {" chol ", "Write cholesky(A), which gives the lower factor."},
        {" matmul ", "Write A @ B."},
        {" rowSums colSums rowMeans colMeans ",
         "Write sum(A, axis=1) or mean(A, axis=1) for each row, and axis=0 for each column."},
        {" var std sd ", "The variance of a vector's elements is mean((v - mean(v))^2)."},
        {" approx interp1 lerp ", "Write interp(x, xp, fp)."},
        {" findInterval digitize bisect ", "Write searchsorted(a, v)."},
        {" sorted order ", "Write sort(v) for the sorted values, or argsort(v) for their indexes."},
        {" inv linsolve mldivide ", "Write solve(A, b)."},
        {" pgamma gammainc gamcdf ", "Write gamma_cdf(x, shape)."},
        {" pbeta betainc betacdf ", "Write beta_cdf(x, a, b)."},
        {" pt tcdf t_cdf ", "Write student_t_cdf(x, df)."},
        {" any all ", "Write max(v) for any, and min(v) for all."},
        {" print disp ", "A model's value is its last line: write the expression alone."},
        {},
    };
    return find_hint(hints, name, strlen(name));
}

const char *find_distribution_hint(const char *name) {
    static const SyntaxHint hints[] = {
        {" N norm rnorm dnorm randn gauss gaussian Gaussian ", "Write normal(mean, sd)."},
        {" U unif runif dunif rand ", "Write uniform(low, high)."},
        {" exp Exp expon rexp dexp ", "Write exponential(rate=...) or exponential(mean=...)."},
        {" lognorm rlnorm dlnorm ", "Write lognormal(mu, sigma)."},
        {" binom rbinom ", "Write binomial(n, p)."},
        {" pois rpois ", "Write poisson(mean)."},
        {" t rt student ", "Write student_t(df)."},
        {" cauchy ", "Write student_t(1)."},
        {" chi2 chisq chisquare chi_square ", "Write chi_squared(df)."},
        {" nbinom rnbinom neg_binomial ", "Write negative_binomial(mean=..., size=...)."},
        {" multi_normal multivariate_normal mvrnorm ", "Write mvnormal(mean, cov)."},
        {},
    };
    return find_hint(hints, name, strlen(name));
}

const char *find_character_hint(gunichar character) {
    static const SyntaxHint hints[] = {
        {" \u2212 ", "It is a typographic minus sign: write '-'."},
        {" \u2010 \u2011 \u2012 \u2013 \u2014 ", "It is a typographic dash: write '-' for minus."},
        {" \u2018 \u2019 \u201a \u201c \u201d \u201e \u00ab \u00bb \u2032 \u2033 \u00b4 ` ",
         "It is a typographic quote: write a straight one, \"."},
        {" \u00a0 \u202f \u2007 ", "It is a no-break space: write a plain space."},
        {" \ufeff ", "It is an invisible byte order mark: delete it."},
        {" \u00d7 \u00b7 \u22c5 \u2217 \u2219 ", "It is a multiplication sign: write '*'."},
        {" \u00f7 \u2215 \u2044 ", "It is a division sign: write '/'."},
        {" \u223c \u02dc \uff5e ", "It is a typographic tilde: write '~'."},
        {" \u02c6 ", "It is a circumflex accent: write '^'."},
        {" \u00b2 \u00b3 \u00b9 \u2074 \u207b ", "It is a superscript: write a power as x^2."},
        {" \u2264 \u2265 \u2260 ", "It is a typographic comparison: write '<=', '>=' or '!='."},
        {" \u221a ", "It is a root sign: write sqrt(x)."},
        {" \u221e ", "It is an infinity sign: write inf."},
        {},
    };
    char bytes[8];
    const char *hint = find_hint(hints, bytes, (size_t)g_unichar_to_utf8(character, bytes));
    if (hint)
        return hint;
    if (g_unichar_isspace(character))
        return "It is a typographic space: write a plain space or a new line.";
    if (!g_unichar_isgraph(character) || g_unichar_iszerowidth(character))
        return "It is invisible: delete it.";
    return g_unichar_iswide(character) ? "It is a full-width character: write the plain one."
                                       : nullptr;
}
