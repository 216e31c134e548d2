// The workloads in hand-written CUDA: the vendor's math functions, contraction, 32-digit Sobol'
// points under a linear scramble, Philox for pairs, and sums in any order. gpu_cuda.py defines
// DIMENSION, DIGIT_COUNT, ROWS_PER_THREAD, EVALUATE and one of NETS and PAIRS.
constexpr int THREAD_COUNT = 256;
constexpr double PI = 3.141592653589793;

// The midpoint of the interval of 32 binary digits, without an integer conversion.
__device__ double to_uniform(unsigned digits) {
    return __hiloint2double(0x3ff00000 | digits >> 12, digits << 20 | 1 << 19) - 1;
}

__device__ double to_normal(unsigned digits) {
    return normcdfinv(to_uniform(digits));
}

__device__ double compute_asian_payoff(double price_sum) {
    return 0.951229424500714 * fmax(price_sum * (100.0 / 64) - 100, 0.0);
}

// Adds `value` over the threads of a warp to `*total`.
__device__ void add_to_total(double value, double *total) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, value);
}

#ifdef NETS
// Coordinate i of the current point is the XOR of a digit word of the thread and one of its block.
struct Point {
    const unsigned *thread_words, *block_words;
    __device__ unsigned operator[](int i) const {
        return thread_words[i * THREAD_COUNT] ^ block_words[i];
    }
};

__device__ double evaluate_oscillatory(Point x) {
    double angle = 0.6 * PI;
#pragma unroll
    for (int i = 0; i < 10; i++)
        angle += (0.2 + 1.4 * i / 9) * to_uniform(x[i]);
    return cos(angle);
}

__device__ double evaluate_keister(Point x) {
    double square_sum = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        double z = to_normal(x[i]);
        square_sum += z * z;
    }
    return PI * PI * PI * PI * cos(sqrt(0.5 * square_sum));
}

__device__ double evaluate_borehole(Point x) {
    double rw = 0.10 + 0.0161812 * to_normal(x[0]);
    double log_ratio = 7.71 + 1.0056 * to_normal(x[1]) - log(rw);
    double tu = 63070 + 52530 * to_uniform(x[2]), tl = 63.1 + 52.9 * to_uniform(x[4]);
    double head = 290 + 120 * (to_uniform(x[3]) - to_uniform(x[5]));
    double length = 1120 + 560 * to_uniform(x[6]), kw = 9855 + 2190 * to_uniform(x[7]);
    return 2 * PI * tu * head / (log_ratio * (1 + tu / tl) + 2 * length * tu / (rw * rw * kw));
}

// Returns the sum of the prices at the dates strictly inside the bridge interval `node`, depth
// first. `left` and `right` are the log prices at its ends, and `sd` is that of its midpoint.
template <int LEVEL_COUNT>
__device__ double sum_bridge_prices(Point x, int node, double left, double right, double sd) {
    double middle = 0.5 * (left + right) + sd * to_normal(x[node]), sum = exp(middle);
    if constexpr (LEVEL_COUNT > 1) {
#pragma unroll 1
        for (int side = 0; side < 2; side++)
            sum += sum_bridge_prices<LEVEL_COUNT - 1>(x, 2 * node + side, side ? middle : left,
                                                      side ? right : middle, sd * sqrt(0.5));
    }
    return sum;
}

__device__ double evaluate_asian(Point x) {
    double last = 0.03 + 0.2 * to_normal(x[0]);
    return compute_asian_payoff(exp(last) + sum_bridge_prices<6>(x, 1, 0, last, 0.1));
}

// For each replicate blockIdx.y: `columns` [DIGIT_COUNT + 1][DIMENSION] has the scrambled direction
// numbers and then the shift, and `thread_words` [DIMENSION][THREAD_COUNT] the span of the first 8.
extern "C" __global__ void sum_values(const unsigned *columns, const unsigned *thread_words,
                                      double *totals) {
    __shared__ unsigned block_words[ROWS_PER_THREAD][DIMENSION];
    columns += blockIdx.y * (DIGIT_COUNT + 1) * DIMENSION;
    for (int i = threadIdx.x; i < ROWS_PER_THREAD * DIMENSION; i += THREAD_COUNT) {
        unsigned word = columns[DIGIT_COUNT * DIMENSION + i % DIMENSION];
        for (unsigned high = blockIdx.x * ROWS_PER_THREAD + i / DIMENSION; high; high &= high - 1)
            word ^= columns[(7 + __ffs(high)) * DIMENSION + i % DIMENSION];
        block_words[i / DIMENSION][i % DIMENSION] = word;
    }
    __syncthreads();
    thread_words += blockIdx.y * DIMENSION * THREAD_COUNT + threadIdx.x;
    double sum = 0;
    for (int row = 0; row < ROWS_PER_THREAD; row++)
        sum += EVALUATE(Point{thread_words, block_words[row]});
    add_to_total(sum, totals + blockIdx.y);
}
#endif

#ifdef PAIRS
struct Generator {
    unsigned seed, replicate, thread, position;

    // Returns two uniforms of 52 binary digits, by Philox4x32-10.
    __device__ double2 draw_uniforms() {
        uint4 x = {position++, thread, replicate, 0};
#pragma unroll
        for (unsigned round = 0; round < 10; round++) {
            unsigned long long a = 0xd2511f53ull * x.x, b = 0xcd9e8d57ull * x.z;
            x = {(unsigned)(b >> 32) ^ x.y ^ (seed + round * 0x9e3779b9), (unsigned)b,
                 (unsigned)(a >> 32) ^ x.w ^ round * 0xbb67ae85, (unsigned)a};
        }
        return {__hiloint2double(0x3ff00000 | x.x >> 12, x.y) - (1 - 0x1p-53),
                __hiloint2double(0x3ff00000 | x.z >> 12, x.w) - (1 - 0x1p-53)};
    }

    __device__ double2 draw_normals() {
        double2 u = draw_uniforms();
        return {normcdfinv(u.x), normcdfinv(u.y)};
    }
};

// Each function returns the mean of a pair; the first, of two pairs.
__device__ double evaluate_square(Generator &generator) {
    double2 u = generator.draw_uniforms();
    return 0.25 * (u.x * u.x + (1 - u.x) * (1 - u.x) + u.y * u.y + (1 - u.y) * (1 - u.y));
}

__device__ double evaluate_asian_pairs(Generator &generator) {
    double walk = 0, drift = 0, sums[2] = {};
    auto add_date = [&](double z) {
        walk += 0.025 * z;
        drift += 0.03 / 64;
        sums[0] += exp(drift + walk);
        sums[1] += exp(drift - walk);
    };
    for (int i = 0; i < 32; i++) {
        double2 z = generator.draw_normals();
        add_date(z.x);
        add_date(z.y);
    }
    return 0.5 * (compute_asian_payoff(sums[0]) + compute_asian_payoff(sums[1]));
}

__device__ double evaluate_heston(Generator &generator) {
    constexpr double DT = 1.0 / 128;
    double x[2] = {}, v[2] = {0.04, 0.04};
    for (int i = 0; i < 128; i++) {
        double2 z = generator.draw_normals();
        double variance_noise = 0.3 * (-0.7 * z.x + 0.714142842854285 * z.y);
#pragma unroll
        for (int side = 0; side < 2; side++) {
            double variance = fmax(v[side], 0.0), sd = (1 - 2 * side) * sqrt(variance * DT);
            x[side] += sd * z.x - 0.5 * DT * variance;
            v[side] += 1.5 * DT * (0.04 - variance) + sd * variance_noise;
        }
    }
    return 50 * (fmax(exp(x[0]) - 0.9704455335485082, 0.0) +
                 fmax(exp(x[1]) - 0.9704455335485082, 0.0));
}

extern "C" __global__ void sum_values(unsigned seed, double *totals) {
    Generator generator = {seed, blockIdx.y, blockIdx.x * THREAD_COUNT + threadIdx.x, 0};
    double sum = 0;
    for (int row = 0; row < ROWS_PER_THREAD; row++)
        sum += EVALUATE(generator);
    add_to_total(sum, totals + blockIdx.y);
}
#endif
