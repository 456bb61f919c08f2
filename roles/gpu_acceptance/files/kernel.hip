// Integer and floating-point arithmetic with one exact answer. _acceptance/probe.py works it out too.
extern "C" __global__ void scramble(const unsigned* input, unsigned* output) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned mixed = (input[index] ^ index) * 2654435761u;
    // Below 2^24, so a float holds it exactly, whether or not the two operations are fused.
    const float product = float(mixed >> 21) * float(mixed & 0x7ff) + 3.0f;
    output[index] = mixed ^ unsigned(product);
}
