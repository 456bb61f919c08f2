// The burn-in's kernels, which _burn_in/workload.py launches. Those that check count what is right,
// so that a kernel which has not run cannot pass.
typedef unsigned long long Word;
struct alignas(16) Cell { Word value, inverse; };

__device__ Word first_cell() { return Word(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ Word stride() { return Word(gridDim.x) * blockDim.x; }

// No two cells hold the same, so a write that goes to the wrong address shows too.
__device__ Word pattern(Word index, Word seed) {
    const Word mixed = (index + seed) * 0x9e3779b97f4a7c15ull;
    return mixed ^ mixed >> 32;
}

extern "C" __global__ void fill(Cell* memory, Word cells, Word seed) {
    for (Word index = first_cell(); index < cells; index += stride()) {
        const Word value = pattern(index, seed);
        memory[index] = Cell{value, ~value};
    }
}

extern "C" __global__ void inspect(const Cell* memory, Word cells, Word seed, Word* right) {
    Word count = 0;
    for (Word index = first_cell(); index < cells; index += stride()) {
        const Cell cell = memory[index];
        const Word value = pattern(index, seed);
        count += (cell.value == value) & (cell.inverse == ~value);
    }
    atomicAdd(right, count);
}

extern "C" __global__ void duplicate(Cell* __restrict__ to, const Cell* __restrict__ from, Word cells) {
    for (Word index = first_cell(); index < cells; index += stride()) to[index] = from[index];
}

// `lanes` has each thread's first value, and then the last ones as the processor has worked them out.
extern "C" __global__ void churn(const unsigned* lanes, Word steps, Word* right) {
    unsigned value = lanes[threadIdx.x];
    for (unsigned step = 0; step < unsigned(steps); step++) {
        const unsigned mixed = (value ^ step) * 2654435761u;
        // Below 2^24, so a float holds it exactly, whether or not the two operations are fused.
        value = mixed ^ unsigned(float(mixed >> 21) * float(mixed & 0x7ff) + 3.0f);
    }
    atomicAdd(right, Word(value == lanes[blockDim.x + threadIdx.x]));
}
