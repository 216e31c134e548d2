// The device's side of the known-answer test: the operations on which the same bits depend.
typedef struct {
    double a, b, c;
} KnownAnswerOperands;

// Work-item i applies operation i to its operands, in the order of KNOWN_ANSWERS in session.c.
kernel void compute_known_answers(global const KnownAnswerOperands *operands,
                                  global ulong *answers) {
    const size_t index = get_global_id(0);
    const double a = operands[index].a, b = operands[index].b, c = operands[index].c;
    const double results[] = {fma(a, b, c),
                              a * b + c,
                              a + b - c,
                              a / b,
                              sqrt(a),
                              a * b,
                              a + 0.0,
                              rint(a),
                              (double)as_ulong(a),
                              as_double(mul_hi(as_ulong(a), as_ulong(b)))};
    answers[index] = as_ulong(results[index]);
}
